#include "kernels/products/block_gemm.h"

#include <algorithm>

#include "kernels/products/block_row.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::U32x4;

static_assert(kPanelWidth == 8);

// Up to this many rows, decoding B for each costs less than writing it out as floats.
constexpr int kFewRows = 3;
constexpr int kStripColumns = 64;
constexpr int kBlocksAtOnce = 32;

// The scales and zero points of some blocks of one panel, as floats.
class Parameters {
 public:
  [[gnu::noinline]] Parameters(const BlockMatrix& b, size_t panel, int first) {
    const int count = std::min(kBlocksAtOnce, b.blocks - first);
    const size_t start = (panel * b.blocks + first) * kPanelWidth;
    run = {count, reals(b.scales, start, count, scales_), zeros_, kPanelWidth};
    if (b.zeros.data == nullptr) {
      run.zeroStep = 0;
      simd::store(zeros_, simd::splat(b.defaultZero));
      simd::store(zeros_ + 4, simd::splat(b.defaultZero));
    } else if (b.zeros.type != DataType::UInt8) {
      run.zeros = reals(b.zeros, start, count, zeros_);
    } else {
      const size_t units = (static_cast<size_t>(b.blocks) * b.bits + 7) / 8;
      const std::byte* bytes = b.zeros.data + panel * units * kPanelWidth;
      const auto mask = static_cast<int16_t>((1 << b.bits) - 1);
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; ++i) {
        const size_t bit = static_cast<size_t>(first + i) * b.bits;
        const simd::I16x8 codes =
            (simd::loadUnsignedBytes(bytes + bit / 8 * kPanelWidth) >> static_cast<int16_t>(bit % 8)) & mask;
        simd::store(zeros_ + i * kPanelWidth, simd::toFloats(simd::lowHalf(codes)));
        simd::store(zeros_ + i * kPanelWidth + 4, simd::toFloats(simd::highHalf(codes)));
      }
    }
  }

  BlockRun run;

 private:
  [[gnu::noinline]] static const float* reals(Numbers from, size_t start, int count, float* room) {
    if (from.type == DataType::Float32) return reinterpret_cast<const float*>(from.data) + start;
    const uint16_t* halves = reinterpret_cast<const uint16_t*>(from.data) + start;
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count * kPanelWidth; i += 4) simd::store(room + i, simd::loadHalves(halves + i));
    return room;
  }

  float scales_[kBlocksAtOnce * kPanelWidth];
  float zeros_[kBlocksAtOnce * kPanelWidth];
};

[[gnu::always_inline]] inline F32x4 toFloats(U32x4 small) {
  return simd::toFloats(reinterpret_cast<I32x4>(small));
}

void supplyPanels(const void* source, int depth, int firstColumn, int columns, float* packed) {
  const BlockMatrix b = *static_cast<const BlockMatrix*>(source);
  const int perUnit = 32 / b.bits;
  const U32x4 mask = U32x4{} + ((1U << b.bits) - 1);
  for (int column = 0; column < columns; column += kPanelWidth) {
    const size_t panel = (firstColumn + column) / kPanelWidth;
    const uint32_t* codes = b.codes + panel * b.codeUnits * kPanelWidth;
    for (int first = 0, left = depth; left > 0; first += kBlocksAtOnce) {
      const Parameters parameters(b, panel, first);
      const BlockRun& run = parameters.run;
      for (int block = 0; block < run.blocks; ++block) {
        const Lanes scales = Lanes::at(run.scales + block * kPanelWidth);
        const Lanes zeros = Lanes::at(run.zeros + block * run.zeroStep);
        for (const int rest = std::max(left - b.blockSize, 0); left > rest; codes += kPanelWidth) {
          auto leftCodes = simd::load<U32x4>(codes);
          auto rightCodes = simd::load<U32x4>(codes + 4);
          const int count = std::min(perUnit, left);
          left -= count;
          PLATEAU_PLAIN_LOOP
          for (const float* end = packed + count * kPanelWidth; packed != end; packed += kPanelWidth) {
            simd::store(packed, (toFloats(leftCodes & mask) - zeros.left) * scales.left);
            simd::store(packed + 4, (toFloats(rightCodes & mask) - zeros.right) * scales.right);
            leftCodes >>= b.bits;
            rightCodes >>= b.bits;
          }
        }
      }
    }
  }
}

bool goesRowByRow(int64_t rows, int64_t depth, int bits) {
  return rows <= kFewRows && depth > 0 && bits != 2;
}

}  // namespace

Panels panelsOf(const BlockMatrix& b) { return {&b, supplyPanels}; }

int64_t blockGemmScratchCount(int64_t rows, int64_t depth, int64_t columns, int bits) {
  const int64_t forRow = BlockRow::scratchCount(depth);
  if (goesRowByRow(rows, depth, bits)) return forRow;
  return std::max(forRow, gemmScratchCount(depth, columns) * threadCount());
}

void blockGemm(Gemm product, const BlockMatrix& b, float* scratch) {
  if (!goesRowByRow(product.rows, product.depth, b.bits)) {
    product.b = panelsOf(b);
    return gemm(product, scratch);
  }
  const auto strips = static_cast<int>(ceilDiv(product.columns, kStripColumns));
  for (size_t row = 0; row < static_cast<size_t>(product.rows); ++row) {
    const BlockRow values(product.a + row * product.aStride, product.depth, b, scratch);
    parallelItems(strips, int64_t{product.depth} * kStripColumns / 4, [&](int strip, int) {
      const int first = strip * kStripColumns;
      const int count = std::min(kStripColumns, product.columns - first);
      float sums[kStripColumns] = {};
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; i += kPanelWidth) {
        const size_t panel = (first + i) / kPanelWidth;
        for (int block = 0; block < b.blocks; block += kBlocksAtOnce) {
          values.addProduct(b.codes + panel * b.codeUnits * kPanelWidth, block,
                            Parameters(b, panel, block).run, sums + i);
        }
      }
      if (const float* bias = product.epilogue.bias) {
        PLATEAU_PLAIN_LOOP
        for (int i = 0; i < count; ++i) sums[i] += bias[first + i];
      }
      activate(product.epilogue.activation, sums, product.c + row * product.cStride + first, count);
    });
  }
}

}  // namespace plateau::kernels
