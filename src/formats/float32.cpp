// float32 weights, in the panels that the float32 tile reads as they are.
#include "kernels/products/product_kernels.h"

namespace plateau::kernels {
namespace {

void gather(const PackedMatrix& b, int column, float* to, float* /*scratch*/) {
  const int inPanel = column % kPanelWidth;
  const float* from = reinterpret_cast<const float*>(b.elements) + (column - inPanel) * b.depth + inPanel;
  for (int k = 0; k < b.depth; ++k) to[k] = from[k * kPanelWidth];
}

constexpr const FloatKernel* kKernels[] = {&kFloatTileKernel};

constexpr WeightFormat kFormats[] = {
    {.name = "float32", .elementBits = 32, .unitBits = 32, .gather = gather, .floatKernels = kKernels},
};
const WeightFormatRows kRows(kFormats);

}  // namespace
}  // namespace plateau::kernels
