#pragma once

#include <bit>
#include <cmath>

#include "ops/framework/operator.h"

namespace plateau {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// Sort keys are integers in the same order as the numbers. Both zeros have one key, and NaN has the largest.
inline uint64_t sortKeyOf(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

[[gnu::always_inline]] inline uint64_t sortKeyAt(const Tensor& tensor, size_t offset) {
  if (tensor.type == DataType::Float32) return sortKeyOf(tensor.as<float>()[offset]);
  if (tensor.type == DataType::Int64) return tensor.as<uint64_t>()[offset] ^ kSignBit;
  if (kFloatTypes.contains(tensor.type)) return sortKeyOf(tensor.realAt(offset));
  return static_cast<uint64_t>(tensor.integerAt(offset)) ^ (tensor.type == DataType::UInt64 ? 0 : kSignBit);
}

struct Ranked {
  uint64_t key;
  size_t index;

  // The better one first: the larger key, then the earlier.
  bool operator<(const Ranked& other) const {
    return key != other.key ? key > other.key : index < other.index;
  }
};

}  // namespace plateau
