#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/products/byte_rows.h"
#include "kernels/products/integer_tile.h"
#include "kernels/products/short_sums.h"
#include "kernels/simd/engine_abilities.h"

// The innermost level of every product of 8-bit codes.
//
// The relaxed dot product of bytes is exact on an engine only for some range of A's values: 128, 255 or all
// 256 of them, by its ByteDot. So each row is shifted to put its mean in the middle of that range, and
// clamped to it. Activations crowd around their mean, so few are clamped. These outliers are listed with what
// they lost, and added one by one. The shift is undone with the sums of B's columns, which are the product
// with one more row, of ones. Where the processor multiplies bytes in pairs, short_sums.h has a faster tile.
//
// Where there are too many outliers, or no relaxed SIMD, the rows are widened to 16 bits instead.
namespace plateau::kernels {

// Some consecutive rows of A, in the form that a tile reads. It lies in one thread's scratch, with the rows
// after it.
class alignas(64) IntegerBand {
 public:
  static constexpr int kMostRows = 64;
  static constexpr int kMostColumns = integer_tile::kSumsStride;

  // With the rows, for a product that has so many.
  static int64_t bytes(int64_t rows, int64_t depth);

  void prepare(const ByteRows& a, int firstRow, int rows, int depth, simd::ByteDot dot);

  // Multiplies by up to kMostColumns of a packed B, from the start of a panel. Both operands' zero points are
  // taken out of the sums.
  void multiply(const int8_t* panels, const int32_t* zeros, int columns);
  // Their rows are kMostColumns apart.
  int32_t* sums() { return sums_[0]; }

  // Which band this is, so that a thread's next task can use it again. For the caller to set.
  int number;

 private:
  struct Outlier;

  bool prepareClamped(const ByteRows& a, int firstRow, simd::ByteDot dot);
  void prepareWidened(const ByteRows& a, int firstRow);
  void addOutliers(const int8_t* panel, int column);
  void multiplyInShortSums(const int8_t* weights, int column);

  int steps() const { return (depth_ + integer_tile::kStep - 1) / integer_tile::kStep; }
  // Whether the tile that starts at this row is full, with the extra row.
  bool fillsTile(int row) const { return row + integer_tile::kTileRows <= rows_ + 1; }

  // After this object come one plain row, the tiles, and then any outliers. Once the rows are prepared, the
  // plain row's room is the scratch of a panel's short sums.
  static constexpr int64_t sharedBytes(int64_t depth) {
    return std::max(gatheredRowBytes(depth), short_sums::Panel::scratchBytes(depth));
  }
  uint8_t* plainRow() { return reinterpret_cast<uint8_t*>(this + 1); }
  uint8_t* tiles() { return plainRow() + sharedBytes(depth_); }
  Outlier* outliers();

  int rows_;
  int depth_;
  // None if the rows are widened.
  simd::ByteDot dot_;
  int outlierCount_;
  // What a row's codes, less their zero point, exceed its stored ones by; and minus the sum of the former.
  int32_t shifts_[kMostRows];
  int32_t lessRowSums_[kMostRows];
  // For short sums.
  int centre_;
  short_sums::Distances distances_[(kMostRows + 1) / integer_tile::kTileRows];
  int32_t columnSums_[kMostColumns];
  alignas(64) int32_t sums_[kMostRows + 1][kMostColumns];
};

}  // namespace plateau::kernels
