// float16 weights, which are widened to float32 a few panels at a time.
#include "kernels/products/product_kernels.h"
#include "kernels/simd/vector_math.h"

namespace plateau::kernels {
namespace {

void unpack(const PackedMatrix& b, int firstColumn, int columns, float* panels) {
  const uint16_t* halves = reinterpret_cast<const uint16_t*>(b.elements) + firstColumn * b.depth;
  const auto count = static_cast<int>(packedCount(b.depth, columns));
  for (int i = 0; i < count; i += 4) simd::store(panels + i, simd::loadHalves(halves + i));
}

constexpr const FloatKernel* kKernels[] = {&kFloat16RowKernel, &kFloatTileKernel};

constexpr WeightFormat kFormats[] = {
    {.name = "float16", .elementBits = 16, .unitBits = 16, .unpack = unpack, .floatKernels = kKernels},
};
const WeightFormatRows kRows(kFormats);

}  // namespace
}  // namespace plateau::kernels
