// bfloat16 weights, which are widened to float32 a few panels at a time.
#include <bit>

#include "kernels/products/product_kernels.h"

namespace plateau::kernels {
namespace {

// A bfloat16 is the upper half of a float32.
void unpack(const PackedMatrix& b, int firstColumn, int columns, float* panels) {
  const uint16_t* halves = reinterpret_cast<const uint16_t*>(b.elements) + firstColumn * b.depth;
  const auto count = static_cast<int>(packedCount(b.depth, columns));
  for (int i = 0; i < count; ++i) panels[i] = std::bit_cast<float>(uint32_t{halves[i]} << 16);
}

constexpr const FloatKernel* kKernels[] = {&kBFloat16RowKernel, &kFloatTileKernel};

constexpr WeightFormat kFormats[] = {
    {.name = "bfloat16", .elementBits = 16, .unitBits = 16, .unpack = unpack, .floatKernels = kKernels},
};
const WeightFormatRows kRows(kFormats);

}  // namespace
}  // namespace plateau::kernels
