#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/products/byte_rows.h"
#include "kernels/simd/engine_abilities.h"

// The innermost level of every product of 8-bit codes.
//
// The relaxed dot product of bytes is exact on an engine only for some range of A's values: 128, 255 or all
// 256 of them, by its ByteDot. So each row is shifted to put its mean in the middle of that range, and
// clamped to it. Activations crowd around their mean, so few are clamped. These outliers are listed with what
// they lost, and added one by one. The shift is undone with the sums of B's columns, which are the product
// with one more row, of ones.
//
// Where there are too many outliers, or no relaxed SIMD, the rows are widened to 16 bits instead.
namespace plateau::kernels {

// Some consecutive rows of A, in the form that a tile reads. It lies in one thread's scratch, with the rows
// after it.
class alignas(64) IntegerBand {
 public:
  static constexpr int kMostRows = 64;
  static constexpr int kMostColumns = 64;

  // With the rows, for a product that has so many.
  static int64_t bytes(int64_t rows, int64_t depth);

  void prepare(const ByteRows& a, int firstRow, int rows, int depth, simd::ByteDot dot);

  // Multiplies by up to kMostColumns of a packed B, from the start of a panel.
  void multiply(const int8_t* panels, int columns);

  // That product, with A less its zero points, is sums(row)[n] + shift(row) * columnSums()[n].
  int32_t* sums(int row) { return sums_[row]; }
  int32_t shift(int row) const { return shifts_[row]; }
  const int32_t* columnSums() const { return sums_[rows_]; }
  // The sum of a row, less its zero points.
  int32_t rowSum(int row) const { return rowSums_[row]; }

  // Which band this is, so that a thread's next task can use it again. For the caller to set.
  int number;

 private:
  struct Outlier;

  bool prepareClamped(const ByteRows& a, int firstRow, simd::ByteDot dot);
  void prepareWidened(const ByteRows& a, int firstRow);
  void addOutliers(const int8_t* panel, int column);

  // After this object come one plain row, the tiles, and then any outliers.
  uint8_t* plainRow() { return reinterpret_cast<uint8_t*>(this + 1); }
  uint8_t* tiles() { return plainRow() + gatheredRowBytes(depth_); }
  Outlier* outliers();

  int rows_;
  int depth_;
  // None if the rows are widened.
  simd::ByteDot dot_;
  int outlierCount_;
  int32_t shifts_[kMostRows];
  int32_t rowSums_[kMostRows];
  alignas(64) int32_t sums_[kMostRows + 1][kMostColumns];
};

}  // namespace plateau::kernels
