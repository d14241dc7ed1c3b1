#include "core/narrow_types.h"

#include <algorithm>
#include <cmath>

namespace plateau {
namespace {

using enum DataType;

// A sign, an exponent and a fraction, with subnormals as in IEEE 754.
struct Layout {
  enum class Specials : uint8_t {
    Ieee,      // The highest exponent holds the infinities and the NaNs.
    NaNOnTop,  // The highest magnitude is NaN.
    NaNAsMinusZero,
    None,
  };

  int fractionBits;
  int bias;
  uint32_t largest;  // The bits of the largest finite value.
  Specials specials;
};
using enum Layout::Specials;

Layout layoutOf(DataType type) {
  switch (type) {
    case BFloat16:
      return {7, 127, 0x7F7F, Ieee};
    case Float8E4M3FN:
      return {3, 7, 0x7E, NaNOnTop};
    case Float8E4M3FNUZ:
      return {3, 8, 0x7F, NaNAsMinusZero};
    case Float8E5M2:
      return {2, 15, 0x7B, Ieee};
    case Float8E5M2FNUZ:
      return {2, 16, 0x7F, NaNAsMinusZero};
    case Float6E2M3:
      return {3, 1, 0x1F, None};
    case Float6E3M2:
      return {2, 3, 0x1F, None};
    default:
      return {1, 1, 0x7, None};
  }
}

// float8e8m0 is an exponent alone: it has no sign and no zero.
constexpr int kExponentBias = 127;
constexpr uint32_t kExponentNaN = 255;

uint32_t exponentBits(double magnitude, NarrowRounding rounding) {
  const double held = std::clamp(magnitude, 0x1p-127, 0x1p127);
  if (std::isnan(magnitude) || (held != magnitude && !rounding.saturates)) return kExponentNaN;
  const int exponent = std::ilogb(held);
  const double significand = std::ldexp(held, -exponent);
  const bool goesUp[] = {significand > 1, false, significand >= 1.5};
  return exponent + kExponentBias + (goesUp[static_cast<int>(rounding.mode)] ? 1 : 0);
}

}  // namespace

double narrowFloatValue(DataType type, uint32_t bits) {
  if (type == Float8E8M0)
    return bits == kExponentNaN ? NAN : std::ldexp(1.0, static_cast<int>(bits) - kExponentBias);
  const Layout layout = layoutOf(type);
  const uint32_t sign = 1U << (elementBits(type) - 1);
  if (layout.specials == NaNAsMinusZero && bits == sign) return NAN;
  const uint32_t magnitude = bits & (sign - 1);
  const int exponent = std::max(static_cast<int>(magnitude >> layout.fractionBits), 1);
  const uint32_t units = magnitude - ((exponent - 1U) << layout.fractionBits);
  double value = std::ldexp(units, exponent - layout.bias - layout.fractionBits);
  if (magnitude > layout.largest)
    value = layout.specials == Ieee && magnitude == layout.largest + 1 ? INFINITY : NAN;
  return (bits & sign) != 0 ? -value : value;
}

uint32_t narrowFloatBits(DataType type, double value, NarrowRounding rounding) {
  const double magnitude = std::fabs(value);
  if (type == Float8E8M0) return exponentBits(magnitude, rounding);
  const Layout layout = layoutOf(type);
  const uint32_t signBit = 1U << (elementBits(type) - 1);
  const uint32_t sign = std::signbit(value) ? signBit : 0;
  // A type without NaN gives minus zero for it, as ONNX's reference does.
  const uint32_t nan =
      layout.specials == Ieee || layout.specials == NaNOnTop ? sign | (signBit - 1) : signBit;
  if (std::isnan(value)) return nan;

  uint32_t bits = layout.largest + 1;
  if (magnitude < 0x1p128) {
    const int exponent = std::max(magnitude > 0 ? std::ilogb(magnitude) + layout.bias : 1, 1);
    // The units include the leading bit, so rounding up carries into the exponent.
    const double units = std::nearbyint(std::ldexp(magnitude, layout.fractionBits + layout.bias - exponent));
    bits = ((exponent - 1U) << layout.fractionBits) + static_cast<uint32_t>(units);
  }
  if (bits == 0 && layout.specials == NaNAsMinusZero) return 0;
  if (bits <= layout.largest) return sign | bits;
  if (layout.specials == None || (rounding.saturates && type != BFloat16)) return sign | layout.largest;
  return layout.specials == Ieee ? sign | (layout.largest + 1) : nan;
}

uint32_t loadBits(const std::byte* data, int64_t index, int bits) {
  const std::byte* first = data + (index * bits >> 3);
  const auto shift = static_cast<int>(index * bits & 7);
  auto word = static_cast<uint32_t>(first[0]);
  if (shift + bits > 8) word |= static_cast<uint32_t>(first[1]) << 8;
  return (word >> shift) & ((1U << bits) - 1);
}

void storeBits(std::byte* data, int64_t index, int bits, uint32_t value) {
  std::byte* first = data + (index * bits >> 3);
  const auto shift = static_cast<int>(index * bits & 7);
  uint32_t word = (value & ((1U << bits) - 1)) << shift;
  if (shift > 0) word |= static_cast<uint32_t>(first[0]) & ((1U << shift) - 1);
  first[0] = static_cast<std::byte>(word);
  if (shift + bits > 8) first[1] = static_cast<std::byte>(word >> 8);
}

}  // namespace plateau
