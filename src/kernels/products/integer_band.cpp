#include "kernels/products/integer_band.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/simd/byte_dot.h"
#include "kernels/simd/out_of_line.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using namespace integer_tile;
using simd::ByteDot;
using simd::I16x8;
using simd::I32x4;
using simd::U32x4;
using simd::U8x16;

// Fewer rows do not repay the row of ones.
constexpr int kLeastClampedRows = 4;
// With more outliers than one in this many elements, widening is faster.
constexpr int kElementsPerOutlier = 20;

int64_t tileBytes(int64_t depth) { return kTileRows * roundUp(depth, 16); }

// Where a row's first step lies, with elements of `size` bytes.
size_t rowOffset(int row, int depth, int size) {
  return (row / kTileRows * static_cast<size_t>(tileBytes(depth)) + row % kTileRows * kStep) * size;
}

// A row's clamped codes are 0 to `width`, and are stored less `bias`.
struct ExactRange {
  int width;
  int bias;
};

ExactRange exactRangeOf(ByteDot dot) {
  if (dot == ByteDot::Unsigned) return {255, 0};
  // -128 is left out, since the square of that is what overflows.
  return dot == ByteDot::Signed ? ExactRange{254, 127} : ExactRange{127, 0};
}

// Of a gathered row, less its zero points.
uint32_t sumOfRow(const uint8_t* row, int depth, int zero) {
  U32x4 sums{};
  int k = 0;
  PLATEAU_PLAIN_LOOP
  for (; k < depth; k += 16) sums += simd::addQuads(simd::load<U8x16>(row + k));
  return sums[0] + sums[1] + sums[2] + sums[3] - static_cast<uint32_t>(k) * zero;
}

// Four steps of one row.
[[gnu::always_inline]] inline void storeSteps(U8x16 bytes, uint8_t* to) {
  const auto steps = reinterpret_cast<U32x4>(bytes);
#pragma unroll
  for (int step = 0; step < 4; ++step) simd::store<uint32_t>(to + step * kTileRows * kStep, steps[step]);
}

using Tile = void (*)(const uint8_t* a, const int8_t* panel, const int8_t* end, int32_t* sums);

// kInPairs is for processors that multiply bytes two at a time, where it is faster than what engines make of
// the dot product of four.
template <int kRows, bool kInPairs>
[[gnu::noinline]] void multiplyBytes(const uint8_t* a, const int8_t* b, const int8_t* end, int32_t* sums) {
  if constexpr (kRows == kTileRows) simd::stayOutOfLine();
  I32x4 left[kRows] = {};
  I32x4 right[kRows] = {};
  const I16x8 ones = kInPairs ? reinterpret_cast<I16x8>(simd::constant<0x10001>()) : I16x8{};
  const auto add = [&](I32x4& sum, U32x4 weights, U32x4 word) {
    sum = kInPairs ? sum + simd::dotPairs(simd::dotBytePairs(weights, word), ones)
                   : simd::dotBytes(weights, word, sum);
    simd::pin(sum);
  };
  PLATEAU_PLAIN_LOOP
  while (b != end) {
    const auto bLeft = simd::load<U32x4>(b);
    const auto bRight = simd::load<U32x4>(b + 16);
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const U32x4 word = simd::loadWord(a + row * kStep);
      add(left[row], bLeft, word);
      add(right[row], bRight, word);
    }
    simd::pin(a += kTileRows * kStep);
    simd::pin(b += kPanelStepBytes);
  }
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    simd::store(sums + row * kSumsStride, left[row]);
    simd::store(sums + row * kSumsStride + 4, right[row]);
  }
}

// A vector holds a widened step of two columns, so the registers have room for half a panel at a time.
template <int kRows>
[[gnu::noinline]] void multiplyWidened(const uint8_t* tile, const int8_t* panel, const int8_t* end,
                                       int32_t* sums) {
  PLATEAU_PLAIN_LOOP
  for (int half = 0; half < 2; ++half) {
    I32x4 first[kRows] = {};
    I32x4 second[kRows] = {};
    const uint8_t* a = tile;
    PLATEAU_PLAIN_LOOP
    for (const int8_t* b = panel + 16 * half; b < end;) {
      const I16x8 bFirst = simd::loadSignedBytes(b);
      const I16x8 bSecond = simd::loadSignedBytes(b + 8);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const I16x8 step = simd::loadQuad(a + row * kStep * 2);
        simd::pin(first[row] += simd::dotPairs(step, bFirst));
        simd::pin(second[row] += simd::dotPairs(step, bSecond));
      }
      simd::pin(a += kTileRows * kStep * 2);
      simd::pin(b += kPanelStepBytes);
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      simd::store(sums + row * kSumsStride + 4 * half,
                  __builtin_shufflevector(first[row], second[row], 0, 2, 4, 6) +
                      __builtin_shufflevector(first[row], second[row], 1, 3, 5, 7));
    }
  }
}

// By their number of rows, from 1.
using Tiles = std::array<Tile, kTileRows>;
template <bool kInPairs>
constexpr Tiles kByteTiles{multiplyBytes<1, kInPairs>, multiplyBytes<2, kInPairs>, multiplyBytes<3, kInPairs>,
                           multiplyBytes<4, kInPairs>, multiplyBytes<5, kInPairs>};
constexpr Tiles kWidenedTiles{multiplyWidened<1>, multiplyWidened<2>, multiplyWidened<3>, multiplyWidened<4>,
                              multiplyWidened<5>};

const Tiles& tilesFor(ByteDot dot) {
  if (!simd::kRelaxed || dot == ByteDot::None) return kWidenedTiles;
  return dot == ByteDot::SevenBits ? kByteTiles<true> : kByteTiles<false>;
}

// Adds to each of a panel's sums the product of its row's number and its column's.
void addMultiples(const int32_t* ofRows, int rowStep, int rows, const int32_t* ofColumns, int32_t* sums) {
  const auto left = simd::load<U32x4>(ofColumns);
  const auto right = simd::load<U32x4>(ofColumns + 4);
  if (__builtin_reduce_or(left | right) == 0) return;
  PLATEAU_PLAIN_LOOP
  for (; rows > 0; --rows, ofRows += rowStep, sums += kSumsStride) {
    simd::pin(sums);
    const U32x4 factor = simd::loadWord(ofRows);
    simd::store(sums, simd::load<U32x4>(sums) + left * factor);
    simd::store(sums + 4, simd::load<U32x4>(sums + 4) + right * factor);
  }
}

}  // namespace

struct IntegerBand::Outlier {
  // Of its step in a panel, and of its row's sums.
  uint32_t stepOffset;
  uint32_t rowOffset;
  // 1 in the byte that it has in its step.
  uint32_t selector;
  // What clamping took from it, in both halves.
  uint32_t loss;
};

int64_t IntegerBand::bytes(int64_t rows, int64_t depth) {
  // Clamped rows take half of the room of widened ones, and their outliers less than the other half.
  static_assert(sizeof(Outlier) <= kElementsPerOutlier);
  const int64_t tiles = ceilDiv(std::min<int64_t>(rows, kMostRows) + 1, kTileRows);
  return roundUp(
      static_cast<int64_t>(sizeof(IntegerBand)) + sharedBytes(depth) + 2 * tiles * tileBytes(depth), 64);
}

IntegerBand::Outlier* IntegerBand::outliers() {
  return reinterpret_cast<Outlier*>(tiles() + ceilDiv(rows_ + 1, kTileRows) * tileBytes(depth_));
}

void IntegerBand::prepare(const ByteRows& a, int firstRow, int rows, int depth, ByteDot dot) {
  rows_ = rows;
  depth_ = depth;
  const bool mayClamp = simd::kRelaxed && dot != ByteDot::None && rows >= kLeastClampedRows && depth > 0;
  if (!mayClamp || !prepareClamped(a, firstRow, dot)) prepareWidened(a, firstRow);
}

// False if there are too many outliers.
bool IntegerBand::prepareClamped(const ByteRows& a, int firstRow, ByteDot dot) {
  const auto [width, bias] = exactRangeOf(dot);
  const U8x16 widths = U8x16{} + static_cast<uint8_t>(width);
  const U8x16 biases = U8x16{} + static_cast<uint8_t>(bias);
  const int depth = depth_;
  uint8_t* plain = plainRow();
  Outlier* next = outliers();
  int meanSum = 0;
  for (int row = 0; row < rows_; ++row) {
    // The first rows may use more than their share, but not so much that a hopeless band is noticed late.
    const Outlier* limit = outliers() + int64_t{std::min(row + 8, rows_)} * depth / kElementsPerOutlier;
    const int zero = gatherRow(a, firstRow + row, depth, plain);
    lessRowSums_[row] = static_cast<int32_t>(-sumOfRow(plain, depth, zero));
    const int mean = zero - lessRowSums_[row] / depth;
    const int base = std::clamp(mean - width / 2, 0, 255 - width);
    meanSum += mean - base;
    shifts_[row] = base + bias - zero;
    const U8x16 bases = U8x16{} + static_cast<uint8_t>(base);
    // What follows the row meets zeros in B. This value there is no outlier.
    simd::store(plain + depth, bases);
    uint8_t* to = tiles() + rowOffset(row, depth, 1);
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < depth; k += 16, to += 16 * kTileRows) {
      const auto codes = simd::load<U8x16>(plain + k);
      const U8x16 clamped = __builtin_elementwise_min(__builtin_elementwise_sub_sat(codes, bases), widths);
      storeSteps(clamped - biases, to);
      for (uint32_t lanes = simd::differingBytes(clamped + bases, codes); lanes != 0; lanes &= lanes - 1) {
        if (next == limit) return false;
        const auto at = static_cast<uint32_t>(k + std::countr_zero(lanes));
        const int loss = plain[at] - std::clamp<int>(plain[at], base, base + width);
        *next++ = {at / kStep * kPanelStepBytes, static_cast<uint32_t>(row * kSumsStride),
                   1U << (at % kStep * 8), static_cast<uint16_t>(loss) * 0x10001U};
      }
    }
  }
  const bool hasShortSums = dot == ByteDot::SevenBits;
  centre_ = meanSum / rows_;
  // Short sums need no row of ones, but may read that row.
  const U8x16 extraRow = U8x16{} + static_cast<uint8_t>(hasShortSums ? centre_ : 1);
  uint8_t* to = tiles() + rowOffset(rows_, depth, 1);
  PLATEAU_PLAIN_LOOP
  for (int k = 0; k < depth; k += 16, to += 16 * kTileRows) storeSteps(extraRow, to);
  PLATEAU_PLAIN_LOOP
  for (int row = 0; hasShortSums && row < rows_; ++row) {
    shifts_[row] += centre_;
    if (row % kTileRows == 0 && fillsTile(row))
      distances_[row / kTileRows] =
          short_sums::measureTile(tiles() + rowOffset(row, depth, 1), steps(), centre_);
  }
  outlierCount_ = static_cast<int>(next - outliers());
  dot_ = dot;
  return true;
}

void IntegerBand::prepareWidened(const ByteRows& a, int firstRow) {
  using Steps = uint64_t __attribute__((vector_size(16)));
  constexpr int kStepBytes = kTileRows * kStep * 2;
  const int depth = depth_;
  uint8_t* plain = plainRow();
  for (int row = 0; row < rows_; ++row) {
    const int zero = gatherRow(a, firstRow + row, depth, plain);
    lessRowSums_[row] = static_cast<int32_t>(-sumOfRow(plain, depth, zero));
    uint8_t* to = tiles() + rowOffset(row, depth, 2);
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < depth; k += 2 * kStep, to += 2 * kStepBytes) {
      const auto steps =
          reinterpret_cast<Steps>(simd::loadUnsignedBytes(plain + k) - static_cast<int16_t>(zero));
      simd::store<uint64_t>(to, steps[0]);
      simd::store<uint64_t>(to + kStepBytes, steps[1]);
    }
  }
  outlierCount_ = 0;
  dot_ = ByteDot::None;
}

void IntegerBand::addOutliers(const int8_t* panel, int column) {
  int32_t* firstRow = sums_[0] + column;
  PLATEAU_PLAIN_LOOP
  for (const Outlier *outlier = outliers(), *end = outlier + outlierCount_; outlier != end; ++outlier) {
    const int8_t* step = panel + outlier->stepOffset;
    int32_t* sums = firstRow + outlier->rowOffset;
    const U32x4 selector = simd::loadWord(&outlier->selector);
    const auto loss = reinterpret_cast<I16x8>(simd::loadWord(&outlier->loss));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const I16x8 weights = simd::dotBytePairs(simd::load<U32x4>(step + 16 * half), selector);
      simd::store(sums + 4 * half, simd::load<I32x4>(sums + 4 * half) + simd::dotPairs(weights, loss));
    }
  }
}

void IntegerBand::multiplyInShortSums(const int8_t* weights, int column) {
  int32_t* columnSums = columnSums_ + column;
  const short_sums::Panel panel(weights, steps(), centre_, reinterpret_cast<int16_t*>(plainRow()),
                                columnSums);
  const int32_t lessCentre = -centre_;
  const uint8_t* tile = tiles();
  const auto tileStride = static_cast<size_t>(tileBytes(depth_));
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < rows_; row += kTileRows, tile += tileStride) {
    int32_t* sums = sums_[row] + column;
    if (fillsTile(row) && panel.multiply(tile, distances_[row / kTileRows], sums)) continue;
    const int rows = std::min(rows_ - row, kTileRows);
    tilesFor(dot_)[rows - 1](tile, weights, weights + steps() * kPanelStepBytes, sums);
    addMultiples(&lessCentre, 0, rows, columnSums, sums);
  }
}

void IntegerBand::multiply(const int8_t* panels, const int32_t* zeros, int columns) {
  const Tiles& kernels = tilesFor(dot_);
  const bool isWidened = !simd::kRelaxed || dot_ == ByteDot::None;
  const bool hasShortSums = !isWidened && dot_ == ByteDot::SevenBits;
  const int rows = isWidened ? rows_ : rows_ + 1;
  const auto panelBytes = static_cast<size_t>(steps()) * kPanelStepBytes;
  const auto tileStride = static_cast<size_t>(tileBytes(depth_) * (isWidened ? 2 : 1));
  for (int column = 0; column < columns; column += kPanelWidth, panels += panelBytes) {
    if (hasShortSums) {
      multiplyInShortSums(panels, column);
    } else {
      const uint8_t* tile = tiles();
      PLATEAU_PLAIN_LOOP
      for (int row = 0; row < rows; row += kTileRows, tile += tileStride)
        kernels[std::min(rows - row, kTileRows) - 1](tile, panels, panels + panelBytes, sums_[row] + column);
    }
    if (!isWidened) {
      addOutliers(panels, column);
      addMultiples(shifts_, 1, rows_, (hasShortSums ? columnSums_ : sums_[rows_]) + column,
                   sums_[0] + column);
    }
    addMultiples(lessRowSums_, 1, rows_, zeros + column, sums_[0] + column);
  }
}

}  // namespace plateau::kernels
