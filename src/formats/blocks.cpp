// Unsigned codes of 2, 4 or 8 bits, where B[k][n] = (code - zero) * scale. Each block of `blockSize` rows in
// a column has one scale and one zero point. A block is a whole number of units, and a multiple of 8 rows.
#include <algorithm>

#include "kernels/products/block_parameters.h"
#include "kernels/products/product_kernels.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::U32x4;

PackedBytes bytes(const PackedMatrix& b) {
  const int64_t parameters = packedCount(b.blocks, b.columns);
  return {.elements = bytesInPanels(b).elements,
          .scales = parameters * elementSize(b.scales.type),
          .zeros = b.zeros.type == DataType::UInt8 ? packedCount(zeroCodeBytes(b), b.columns)
                                                   : parameters * elementSize(b.zeros.type)};
}

[[gnu::always_inline]] inline simd::F32x4 toFloats(U32x4 codes) {
  return simd::toFloats(reinterpret_cast<simd::I32x4>(codes));
}

void unpack(const PackedMatrix& b, int firstColumn, int columns, float* panels) {
  const int bits = b.format->elementBits;
  const int perUnit = 32 / bits;
  const U32x4 mask = U32x4{} + ((1U << bits) - 1);
  for (int column = 0; column < columns; column += kPanelWidth) {
    const int panel = (firstColumn + column) / kPanelWidth;
    const uint32_t* codes = codesOfPanel(b, panel);
    for (int first = 0, rowsLeft = b.depth; rowsLeft > 0; first += BlockParameters::kMostBlocks) {
      const BlockParameters parameters(b, panel, first);
      for (int block = 0; block < parameters.blocks; ++block) {
        const Lanes scales = Lanes::at(parameters.scalesOf(block));
        const Lanes zeros = Lanes::at(parameters.zerosOf(block));
        for (const int rest = std::max(rowsLeft - b.blockSize, 0); rowsLeft > rest; codes += kPanelWidth) {
          auto left = simd::load<U32x4>(codes);
          auto right = simd::load<U32x4>(codes + 4);
          const int count = std::min(perUnit, rowsLeft);
          rowsLeft -= count;
          PLATEAU_PLAIN_LOOP
          for (const float* end = panels + count * kPanelWidth; panels != end; panels += kPanelWidth) {
            simd::store(panels, (toFloats(left & mask) - zeros.left) * scales.left);
            simd::store(panels + 4, (toFloats(right & mask) - zeros.right) * scales.right);
            left >>= bits;
            right >>= bits;
          }
        }
      }
    }
  }
}

constexpr WeightFormat blocksOf(std::string_view name, int bits,
                                std::span<const FloatKernel* const> kernels) {
  return {.name = name,
          .elementBits = bits,
          .unitBits = 32,
          .bytes = bytes,
          .unpack = unpack,
          .floatKernels = kernels};
}

constexpr const FloatKernel* kFor2Bits[] = {&kFloatTileKernel};
constexpr const FloatKernel* kFor4Bits[] = {&kInt8QuadKernel, &kInt8PairKernel, &kInt16RowKernel,
                                            &kFloatRowKernel, &kFloatTileKernel};
constexpr const FloatKernel* kFor8Bits[] = {&kInt16RowKernel, &kFloatRowKernel, &kFloatTileKernel};

constexpr WeightFormat kFormats[] = {
    blocksOf("2-bit blocks", 2, kFor2Bits),
    blocksOf("4-bit blocks", 4, kFor4Bits),
    blocksOf("8-bit blocks", 8, kFor8Bits),
};
const WeightFormatRows kRows(kFormats);

}  // namespace
}  // namespace plateau::kernels
