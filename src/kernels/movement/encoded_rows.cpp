#include "kernels/movement/encoded_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

void quantizeRow(const float* from, int columns, std::byte* row) {
  // As integers, magnitudes keep their order, and NaN is above them all. So a NaN or an infinity makes the
  // scale one too, and is not lost.
  uint32_t largest = 0;
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < columns; ++i) largest = std::max(largest, std::bit_cast<uint32_t>(std::fabs(from[i])));
  const float scale = std::bit_cast<float>(largest) / INT8_MAX;
  const float factor = 1 / scale;
  // Adding this rounds to an integer, and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const float finiteFactor = std::isfinite(factor) ? factor : 0;
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < columns; ++i)
    row[i] = static_cast<std::byte>(std::bit_cast<uint32_t>(from[i] * finiteFactor + kRounder));
  std::memcpy(row + columns, &scale, sizeof scale);
}

void encodeRow(DataType type, const float* from, int columns, std::byte* row, int stride) {
  const DataType stored = storedType(type);
  if (stored == DataType::Int8) return quantizeRow(from, columns, row);
  if (stored == DataType::Float32) {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < columns; ++i) reinterpret_cast<float*>(row)[i * stride] = from[i];
    return;
  }
  auto* halves = reinterpret_cast<uint16_t*>(row);
  int i = 0;
  for (; stride == 1 && columns - i >= 4; i += 4) simd::storeHalves(halves + i, simd::load(from + i));
  PLATEAU_PLAIN_LOOP
  for (; i < columns; ++i) halves[i * stride] = halfFromDouble(from[i]);
}

// The axis to convert along. A transposed view of 8-bit rows has them on an axis other than the last.
int rowAxis(const Tensor& from, const Tensor& to) {
  const int last = from.rank() - 1;
  if (storedType(to.type) == DataType::Int8) return last;
  for (int axis = last; axis >= 0; --axis) {
    if (from.strides[axis] == 1 && from.shape[axis] > 1) return axis;
  }
  return last;
}

}  // namespace

void decodeRow(DataType type, const std::byte* row, int stride, int columns, float* to) {
  const DataType stored = storedType(type);
  if (stored == DataType::Int8) {
    const float scale = rowScale(row, columns);
    const auto* codes = reinterpret_cast<const int8_t*>(row);
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < columns; ++i) to[i] = static_cast<float>(codes[i]) * scale;
    return;
  }
  if (stored == DataType::Float32) {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < columns; ++i) to[i] = reinterpret_cast<const float*>(row)[i * stride];
    return;
  }
  const auto* halves = reinterpret_cast<const uint16_t*>(row);
  int i = 0;
  for (; stride == 1 && columns - i >= 4; i += 4) simd::store(to + i, simd::loadHalves(halves + i));
  PLATEAU_PLAIN_LOOP
  for (; i < columns; ++i) to[i] = halfToFloat(halves[i * stride]);
}

void copyConverting(const Tensor& from, const Tensor& to) {
  if (to.count() == 0) return;
  const int along = rowAxis(from, to);
  const auto columns = static_cast<int>(to.shape[along]);
  const auto fromStride = static_cast<int>(from.strides[along]);
  const auto toStride = static_cast<int>(to.strides[along]);
  const int64_t fromSize = elementSize(from.type);
  const int64_t toSize = elementSize(to.type);
  const auto rows = static_cast<int>(to.count() / columns);
  for (int row = 0; row < rows; ++row) {
    int64_t fromAt = 0;
    int64_t toAt = 0;
    PLATEAU_PLAIN_LOOP
    for (int axis = to.rank() - 1, rest = row; rest > 0; --axis) {
      if (axis == along) continue;
      const auto size = static_cast<int>(to.shape[axis]);
      fromAt += rest % size * from.strides[axis];
      toAt += rest % size * to.strides[axis];
      rest /= size;
    }
    for (int first = 0, count = 0; first < columns; first += count) {
      float values[kLongestScaledRow];
      count = std::min(kLongestScaledRow, columns - first);
      decodeRow(from.type, from.data + (fromAt + int64_t{first} * fromStride) * fromSize, fromStride, count,
                values);
      encodeRow(to.type, values, count, to.data + (toAt + int64_t{first} * toStride) * toSize, toStride);
    }
  }
}

}  // namespace plateau::kernels
