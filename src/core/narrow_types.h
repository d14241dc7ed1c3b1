#pragma once

#include <cstddef>
#include <cstdint>

#include "core/data_type.h"

// One element at a time of the types that C++ lacks: bfloat16, kTinyFloatTypes and kSubByteTypes.
namespace plateau {

inline constexpr TypeSet kNarrowFloatTypes = kTinyFloatTypes | TypeSet{DataType::BFloat16};
// The types that only Cast, the quantisation operators and those that move elements can read.
inline constexpr TypeSet kStorageTypes = kTinyFloatTypes | kSubByteTypes;

// How a number becomes a float8. Cast's attributes of the same names choose.
struct NarrowRounding {
  enum class Mode : uint8_t { Up, Down, Nearest };

  // What is too large becomes the largest value, and not an infinity or NaN.
  bool saturates = true;
  // Only for float8e8m0. The others round to nearest, ties to even.
  Mode mode = Mode::Up;
};

double narrowFloatValue(DataType type, uint32_t bits);
uint32_t narrowFloatBits(DataType type, double value, NarrowRounding rounding = {});

// Element `index` of dense elements of up to 16 bits.
uint32_t loadBits(const std::byte* data, int64_t index, int bits);
// Clears the rest of the last byte that it writes, so write elements of less than a byte in order.
void storeBits(std::byte* data, int64_t index, int bits, uint32_t value);

}  // namespace plateau
