#include "kernels/block_gemm.h"

#include <algorithm>

#include "kernels/integer_simd.h"
#include "kernels/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::U32x4;

static_assert(kPanelWidth == 8);

// Up to this many rows, decoding B for each costs less than writing it out as floats.
constexpr int kFewRows = 3;
constexpr int kStripColumns = 64;

// One value for each column of a panel.
struct Lanes {
  F32x4 left;
  F32x4 right;
};

[[gnu::noinline]] Lanes widenHalves(const uint16_t* halves) {
  return {simd::loadHalves(halves), simd::loadHalves(halves + 4)};
}

[[gnu::always_inline]] inline Lanes realsAt(Numbers reals, size_t unit) {
  if (reals.type == DataType::Float16) {
    return widenHalves(reinterpret_cast<const uint16_t*>(reals.data) + unit * kPanelWidth);
  }
  const float* at = reinterpret_cast<const float*>(reals.data) + unit * kPanelWidth;
  return {simd::load(at), simd::load(at + 4)};
}

[[gnu::always_inline]] inline Lanes zerosAt(const BlockMatrix& b, size_t panel, size_t block) {
  if (b.zeros.data == nullptr) return {simd::splat(b.defaultZero), simd::splat(b.defaultZero)};
  if (b.zeros.type != DataType::UInt8) return realsAt(b.zeros, panel * b.blocks + block);
  const size_t bit = block * b.bits;
  const size_t unit = panel * ((static_cast<size_t>(b.blocks) * b.bits + 7) / 8) + bit / 8;
  const simd::I16x8 bytes = simd::loadUnsignedBytes(b.zeros.data + unit * kPanelWidth);
  const simd::I16x8 codes =
      (bytes >> static_cast<int16_t>(bit % 8)) & static_cast<int16_t>((1 << b.bits) - 1);
  return {simd::toFloats(simd::lowHalf(codes)), simd::toFloats(simd::highHalf(codes))};
}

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
    for (int block = 0, left = depth; left > 0; ++block) {
      const Lanes scales = realsAt(b.scales, panel * b.blocks + block);
      const Lanes zeros = zerosAt(b, panel, block);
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

// The one-row kernel masks the codes of each 16 bits where they lie, to save their shifts. So each element
// of the row is divided beforehand by the place value of its code.
struct PreparedRow {
  float* values;     // Filled up with zeros to a whole unit.
  float* blockSums;  // Of the plain row, for the zero points.
};

void prepareRow(const float* row, int depth, const BlockMatrix& b, const PreparedRow& prepared) {
  const F32x4 places = b.bits == 4 ? F32x4{1, 0x1p-4F, 0x1p-8F, 0x1p-12F} : F32x4{1, 0x1p-8F, 1, 0x1p-8F};
  simd::store(prepared.values + roundUp(depth, 4), F32x4{});
  for (int k = 0, block = 0; k < depth; ++block) {
    F32x4 sum{};
    PLATEAU_PLAIN_LOOP
    for (const int end = k + std::min(b.blockSize, depth - k); k < end; k += 4) {
      const F32x4 values = end - k >= 4 ? simd::load(row + k) : simd::loadFirst(row + k, end - k);
      simd::store(prepared.values + k, values * places);
      sum += values;
    }
    prepared.blockSums[block] = simd::sumLanes(sum);
  }
}

template <int kBits>
[[gnu::noinline]] void multiplyPanel(const PreparedRow& row, int depth, const BlockMatrix& b, size_t panel,
                                     float* result) {
  constexpr int kPerHalf = 16 / kBits;
  // Pinned, since engines rebuild a constant vector at every use.
  U32x4 masks[kPerHalf];
  for (int i = 0; i < kPerHalf; ++i) {
    masks[i] = U32x4{} + (((1U << b.bits) - 1) << (i * kBits));
    simd::pin(masks[i]);
  }
  const uint32_t* codes = b.codes + panel * b.codeUnits * kPanelWidth;
  const float* a = row.values;
  const int blockUnits = b.blockSize / (2 * kPerHalf);
  Lanes total{};
  for (int block = 0, units = (depth - 1) / (2 * kPerHalf) + 1; units > 0; ++block, units -= blockUnits) {
    Lanes sums[2] = {};
    PLATEAU_PLAIN_LOOP
    for (int unit = std::min(units, blockUnits); unit > 0; --unit, codes += kPanelWidth, a += 2 * kPerHalf) {
      auto left = simd::load<U32x4>(codes);
      auto right = simd::load<U32x4>(codes + 4);
#pragma clang loop unroll(full)
      for (int i = 0; i < 2 * kPerHalf; ++i) {
        if (i == kPerHalf) {
          left >>= 16;
          right >>= 16;
        }
        const F32x4 value = simd::splat(a[i]);
        Lanes& sum = sums[i % 2];
        sum.left = simd::multiplyAdd(toFloats(left & masks[i % kPerHalf]), value, sum.left);
        sum.right = simd::multiplyAdd(toFloats(right & masks[i % kPerHalf]), value, sum.right);
        simd::pin(sum.left);
        simd::pin(sum.right);
      }
    }
    const Lanes scales = realsAt(b.scales, panel * b.blocks + block);
    const Lanes zeros = zerosAt(b, panel, block);
    total.left += (sums[0].left + sums[1].left - zeros.left * row.blockSums[block]) * scales.left;
    total.right += (sums[0].right + sums[1].right - zeros.right * row.blockSums[block]) * scales.right;
  }
  simd::store(result, total.left);
  simd::store(result + 4, total.right);
}

bool goesRowByRow(int64_t rows, int64_t depth, int bits) {
  return rows <= kFewRows && depth > 0 && bits != 2;
}

int64_t preparedValues(int64_t depth) { return roundUp(depth, 4) + 4; }

}  // namespace

Panels panelsOf(const BlockMatrix& b) { return {&b, supplyPanels}; }

int64_t blockGemmScratchCount(int64_t rows, int64_t depth, int64_t columns, int bits) {
  const int64_t forRow = preparedValues(depth) + ceilDiv(depth, 4);
  if (goesRowByRow(rows, depth, bits)) return forRow;
  return std::max(forRow, gemmScratchCount(depth, columns) * threadCount());
}

void blockGemm(Gemm product, const BlockMatrix& b, float* scratch) {
  if (!goesRowByRow(product.rows, product.depth, b.bits)) {
    product.b = panelsOf(b);
    return gemm(product, scratch);
  }
  const PreparedRow prepared{scratch, scratch + preparedValues(product.depth)};
  const auto multiply = b.bits == 4 ? multiplyPanel<4> : multiplyPanel<8>;
  const auto strips = static_cast<int>(ceilDiv(product.columns, kStripColumns));
  for (size_t row = 0; row < static_cast<size_t>(product.rows); ++row) {
    prepareRow(product.a + row * product.aStride, product.depth, b, prepared);
    parallelItems(strips, int64_t{product.depth} * kStripColumns / 4, [&](int strip, int) {
      const int first = strip * kStripColumns;
      const int count = std::min(kStripColumns, product.columns - first);
      float sums[kStripColumns];
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; i += kPanelWidth) {
        multiply(prepared, product.depth, b, (first + i) / kPanelWidth, sums + i);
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
