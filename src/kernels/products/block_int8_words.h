#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/products/block_parameters.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

// The operands of block_int8.cpp: how rows of A are rounded and 4-bit codes spread out, into 32-bit words
// that a dot product multiplies, and how a group's products are summed.
namespace plateau::kernels::int8_words {

using simd::F32x4;
using simd::I16x8;
using simd::I32x4;
using simd::U32x4;

inline constexpr int kLargestBlock = 256;
// The rows of B in one packed unit.
inline constexpr int kUnitRows = 8;

// Three ways to multiply a word of A by four columns' words of B. A unit of eight codes makes kWords words.
//   codes     one of those words, for four columns;
//   arrange   eight integers of A, in the low bits of their lanes, as the words that go with them;
//   offset    a word that starts the sums, given what the first and last four rows of the units should add;
//   add       one step of a group's sums, which `total` ends.

// A word is four bytes: rows 0, 2, 4 and 6 of the unit, or 1, 3, 5 and 7.
struct ByteWords {
  static constexpr int kWords = 2;
  static constexpr uint32_t kMask = 0x0F0F0F0F;

  struct Masks {
    U32x4 low = simd::constant<kMask>();
  };

  [[gnu::always_inline]] static U32x4 codes(U32x4 unit, int word, const Masks& masks) {
    return (unit >> (4 * word)) & masks.low;
  }

  [[gnu::always_inline]] static U32x4 arrange(U32x4 low, U32x4 high) {
    return reinterpret_cast<U32x4>(__builtin_shufflevector(reinterpret_cast<simd::U8x16>(low),
                                                           reinterpret_cast<simd::U8x16>(high), 0, 8, 16, 24,
                                                           4, 12, 20, 28, 0, 8, 16, 24, 4, 12, 20, 28));
  }
};

// For processors that have a dot product of four bytes.
struct SumsOfFour : ByteWords {
  using Sums = I32x4;

  static uint32_t offset(uint32_t low, uint32_t high) { return low + high; }
  [[gnu::always_inline]] static Sums add(Sums sums, U32x4 a, U32x4 b) { return simd::dotBytes(a, b, sums); }
  [[gnu::always_inline]] static I32x4 total(Sums sums) { return sums; }
};

// For those that multiply bytes in pairs. A lane's 16 products of at most 127 * 15 fit 16 bits.
struct SumsOfTwo : ByteWords {
  using Sums = I16x8;

  static uint32_t offset(uint32_t low, uint32_t high) { return (low & 0xFFFF) | high << 16; }
  [[gnu::always_inline]] static Sums add(Sums sums, U32x4 a, U32x4 b) {
    return sums + simd::dotBytePairs(a, b);
  }
  [[gnu::always_inline]] static I32x4 total(Sums sums) { return simd::addPairs(sums); }
};

// Without relaxed SIMD a word is two 16-bit numbers: rows i and i + 4. To save shifts, three of the four
// codes are masked where they lie, and A is scaled so that every product is 256 times too large.
struct WidenedSums {
  using Sums = I32x4;
  static constexpr int kWords = 4;

  struct Masks {
    U32x4 at[3] = {simd::constant<0x000F000FU>(), simd::constant<0x00F000F0U>(),
                   simd::constant<0x0F000F00U>()};
  };

  [[gnu::always_inline]] static U32x4 codes(U32x4 unit, int word, const Masks& masks) {
    return word < 3 ? unit & masks.at[word] : (unit >> 4) & masks.at[2];
  }

  [[gnu::always_inline]] static U32x4 arrange(U32x4 low, U32x4 high) {
    const I16x8 pairs = __builtin_shufflevector(reinterpret_cast<I16x8>(low), reinterpret_cast<I16x8>(high),
                                                0, 8, 2, 10, 4, 12, 6, 14);
    return reinterpret_cast<U32x4>(pairs * I16x8{256, 256, 16, 16, 1, 1, 1, 1});
  }

  static uint32_t offset(uint32_t low, uint32_t high) { return (low + high) << 8; }
  [[gnu::always_inline]] static Sums add(Sums sums, U32x4 a, U32x4 b) {
    return sums + simd::dotPairs(reinterpret_cast<I16x8>(a), reinterpret_cast<I16x8>(b));
  }
  [[gnu::always_inline]] static I32x4 total(Sums sums) { return sums >> 8; }
};

// How the depth is cut into groups, and how many words a group takes once it is rounded or unpacked.
//
// A tile of A has for each group: a scale for each row, a correction for each row, and then each step's word
// for each row. The correction is what takes the zero point out of the sums. With the default zero point it
// is an offset; otherwise it is the sum of the row's integers, as a float, to multiply by the zero
// point.
//
// An unpacked panel has the same for its columns, with zero points in place of corrections.
struct Groups {
  Groups(const PackedMatrix& b, int wordsPerUnit)
      : size(b.blockSize % 32 == 0 ? 32 : 16),
        count(static_cast<int>(ceilDiv(b.depth, size))),
        perBlock(b.blockSize / size),
        steps(size / kUnitRows * wordsPerUnit) {}

  // For one row of A or one column of B.
  int64_t words() const { return int64_t{count} * (2 + steps); }

  int size;
  int count;
  int perBlock;
  int steps;
};

// Calls visit(block) for each group of the blocks from `firstBlock` that one BlockParameters holds. `block`
// counts from there.
template <typename Visit>
[[gnu::always_inline]] inline void forEachGroup(const Groups& groups, int firstBlock, const Visit& visit) {
  const int perBlock = groups.perBlock;
  int count = std::min(groups.count - firstBlock * perBlock, BlockParameters::kMostBlocks * perBlock);
  PLATEAU_PLAIN_LOOP
  for (int block = 0, inBlock = perBlock; count > 0; --count) {
    visit(block);
    if (--inBlock > 0) continue;
    inBlock = perBlock;
    ++block;
  }
}

// The sums of one group, for kRows rows and one panel.
template <typename Dot, int kRows, bool kHasZeros>
class GroupSums {
 public:
  [[gnu::always_inline]] explicit GroupSums(const uint32_t* header) : header_(header) {
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      left_[row] = right_[row] =
          reinterpret_cast<typename Dot::Sums>(kHasZeros ? U32x4{} : simd::loadWord(header + kRows + row));
  }

  [[gnu::always_inline]] void add(const uint32_t* a, U32x4 left, U32x4 right) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const U32x4 word = simd::loadWord(a + row);
      left_[row] = Dot::add(left_[row], word, left);
      simd::pin(left_[row]);
      right_[row] = Dot::add(right_[row], word, right);
      simd::pin(right_[row]);
    }
  }

  // What the group adds to a row of C.
  [[gnu::always_inline]] Lanes scaled(int row, const Lanes& scales, const float* zeros) const {
    Lanes sums{simd::toFloats(Dot::total(left_[row])), simd::toFloats(Dot::total(right_[row]))};
    if constexpr (kHasZeros) {
      const auto rowSum = reinterpret_cast<F32x4>(simd::loadWord(header_ + kRows + row));
      sums = {sums.left - simd::load(zeros) * rowSum, sums.right - simd::load(zeros + 4) * rowSum};
    }
    const auto rowScale = reinterpret_cast<F32x4>(simd::loadWord(header_ + row));
    return {sums.left * (scales.left * rowScale), sums.right * (scales.right * rowScale)};
  }

 private:
  const uint32_t* header_;
  typename Dot::Sums left_[kRows];
  typename Dot::Sums right_[kRows];
};

// Writes the first `count` of a panel's sums.
[[gnu::always_inline]] inline void storeSums(const Lanes& sums, int count, float* to) {
  if (count >= kPanelWidth) {
    simd::store(to, sums.left);
    simd::store(to + 4, sums.right);
    return;
  }
  simd::storeFirst(to, sums.left, count);
  if (count > 4) simd::storeFirst(to + 4, sums.right, count - 4);
}

// The largest magnitude, or NaN if there is one: as integers, NaNs are above every number.
inline float largestOf(const float* values, int count) {
  const I32x4 magnitude = simd::constant<INT32_MAX>();
  // Not zero, so that it can be divided by.
  I32x4 largest = simd::constant<std::bit_cast<int32_t>(0x1p-100F)>();
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; i += 8) {
    largest = __builtin_elementwise_max(
        largest, __builtin_elementwise_max(simd::load<I32x4>(values + i) & magnitude,
                                           simd::load<I32x4>(values + i + 4) & magnitude));
  }
  largest = __builtin_elementwise_max(largest, __builtin_shufflevector(largest, largest, 2, 3, 0, 1));
  return std::bit_cast<float>(std::max<int32_t>(largest[0], largest[1]));
}

// Rounds one row into its tile of `height` rows. `to` is the row's first word there.
template <typename Dot>
void roundRow(const float* row, const PackedMatrix& b, const Groups& groups, int height, uint32_t* to) {
  // Adding this to a small float rounds it to an integer, which is then in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const F32x4 rounder = simd::constant<kRounder>();
  // What the rounder's own bits add to the sum of half a group.
  const uint32_t rounders = groups.size / 2 * std::bit_cast<uint32_t>(kRounder);
  const auto lessZero = static_cast<uint32_t>(-static_cast<int>(b.defaultZero));
  float padded[kLargestBlock];
  for (int left = b.depth; left > 0; left -= b.blockSize, row += b.blockSize) {
    const float* values = row;
    int count = b.blockSize;
    if (left < count) {
      count = static_cast<int>(roundUp(left, groups.size));
      std::fill(std::copy_n(row, left, padded), padded + count, 0.0F);
      values = padded;
    }
    const float largest = largestOf(values, count);
    const float scale = largest / 127;
    const F32x4 inverse = simd::splat(127 / largest);
    for (const float* end = values + count; values != end;) {
      uint32_t* header = to;
      to += 2 * height;
      U32x4 lows{};
      U32x4 highs{};
      PLATEAU_PLAIN_LOOP
      for (const float* groupEnd = values + groups.size; values != groupEnd; values += kUnitRows) {
        const auto low = reinterpret_cast<U32x4>(simd::load(values) * inverse + rounder);
        const auto high = reinterpret_cast<U32x4>(simd::load(values + 4) * inverse + rounder);
        lows += low;
        highs += high;
        const U32x4 words = Dot::arrange(low, high);
#pragma unroll
        for (int word = 0; word < Dot::kWords; ++word, to += height) *to = words[word];
      }
      const U32x4 halves =
          __builtin_shufflevector(lows, highs, 0, 1, 4, 5) + __builtin_shufflevector(lows, highs, 2, 3, 6, 7);
      const uint32_t low = halves[0] + halves[1] - rounders;
      const uint32_t high = halves[2] + halves[3] - rounders;
      header[0] = std::bit_cast<uint32_t>(scale);
      header[height] = b.zeros.data != nullptr
                           ? std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(low + high)))
                           : Dot::offset(low * lessZero, high * lessZero);
    }
  }
}

}  // namespace plateau::kernels::int8_words
