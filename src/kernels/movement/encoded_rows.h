#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/tensor.h"

// The forms in which a key-value cache holds its numbers: float32, float16, or 8 bits. In 8 bits, a row (one
// head of one token) is a code for each element and then one float32, the scale that they share.
namespace plateau::kernels {

// The most elements in a row of 8 bits.
inline constexpr int kLongestScaledRow = 1024;

// How many elements lie between the starts of two rows of a stream's cache.
inline int64_t rowPitch(DataType type, int64_t columns) {
  return storedType(type) == DataType::Int8 && isEncoded(type) ? columns + int64_t{sizeof(float)} : columns;
}

inline float rowScale(const std::byte* row, int columns) {
  float scale = 0;
  std::memcpy(&scale, row + columns, sizeof scale);
  return scale;
}

// Reads `columns` elements that are `stride` apart. A row of 8 bits must be read whole.
void decodeRow(DataType type, const std::byte* row, int stride, int columns, float* to);

// As `copy`, but each tensor may have any of these forms. It works on the calling thread.
void copyConverting(const Tensor& from, const Tensor& to);

}  // namespace plateau::kernels
