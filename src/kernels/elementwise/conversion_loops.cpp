// Common pairs of types convert directly. The others go through int64 or float64.
#include <bit>

#include "core/narrow_types.h"
#include "kernels/elementwise/element_loop.h"

namespace plateau::kernels {
namespace {

using enum DataType;

struct Half {
  uint16_t bits;
};
// The upper half of a float.
struct BFloat {
  uint16_t bits;
};
// Any byte but zero is true.
struct Flag {
  uint8_t byte;
};

template <typename To, typename From>
[[gnu::always_inline]] inline To converted(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return converted<To>(halfToFloat(value.bits));
  } else if constexpr (std::is_same_v<From, BFloat>) {
    return converted<To>(std::bit_cast<float>(uint32_t{value.bits} << 16));
  } else if constexpr (std::is_same_v<To, BFloat> && std::is_same_v<From, float>) {
    // Rounds to even. A NaN is kept apart, since rounding could make it an infinity.
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = std::isnan(value) ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16) & 1U);
    return {static_cast<uint16_t>(rounded >> 16)};
  } else if constexpr (std::is_same_v<To, BFloat>) {
    return {static_cast<uint16_t>(narrowFloatBits(BFloat16, value))};
  } else if constexpr (std::is_same_v<From, Flag>) {
    return value.byte != 0 ? 1 : 0;
  } else if constexpr (std::is_same_v<To, Half>) {
    return {halfFromDouble(value)};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {static_cast<uint8_t>(value != 0 ? 1 : 0)};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return truncateTo<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To, Goal kGoal = Goal::Size>
ElementLoop convert() {
  return mapOne<From, kGoal>([](From value) { return converted<To>(value); });
}

void widenHalves(const void* halves, const void*, const void*, void* floats, int count, const ElementStep&) {
  const auto* from = static_cast<const uint16_t*>(halves);
  auto* to = static_cast<float*>(floats);
  for (; count >= 4; count -= 4, from += 4, to += 4) simd::store(to, simd::loadHalves(from));
  forEachElement<Goal::Size>(count, [&](int i) { to[i] = halfToFloat(from[i]); });
}

void narrowFloats(const void* floats, const void*, const void*, void* halves, int count, const ElementStep&) {
  const auto* from = static_cast<const float*>(floats);
  auto* to = static_cast<uint16_t*>(halves);
  for (; count >= 4; count -= 4, from += 4, to += 4) simd::storeHalves(to, simd::load(from));
  forEachElement<Goal::Size>(count, [&](int i) { to[i] = halfFromDouble(from[i]); });
}

// As truncateTo.
simd::I32x4 truncateLanes(simd::F32x4 x) {
#ifdef __wasm_simd128__
  return wasm_i32x4_trunc_sat_f32x4(reinterpret_cast<v128_t>(x));
#else
  return simd::I32x4{truncateTo<int32_t>(x[0]), truncateTo<int32_t>(x[1]), truncateTo<int32_t>(x[2]),
                     truncateTo<int32_t>(x[3])};
#endif
}

template <typename Wide>
ElementLoop widen(DataType from) {
  switch (from) {
    case Bool:
      return convert<Flag, Wide>();
    case Int8:
      return convert<int8_t, Wide>();
    case UInt8:
      return convert<uint8_t, Wide>();
    case Int16:
      return convert<int16_t, Wide>();
    case UInt16:
      return convert<uint16_t, Wide>();
    case Int32:
      return convert<int32_t, Wide>();
    case UInt32:
      return convert<uint32_t, Wide>();
    case Int64:
      return convert<int64_t, Wide>();
    case UInt64:
      return convert<uint64_t, Wide>();
    case Float16:
      return convert<Half, Wide>();
    case BFloat16:
      return convert<BFloat, Wide>();
    case Float32:
      return convert<float, Wide>();
    default:
      return convert<double, Wide>();
  }
}

ElementLoop narrowInteger(int bytes) {
  if (bytes == 1) return convert<uint64_t, uint8_t>();
  return bytes == 2 ? convert<uint64_t, uint16_t>() : convert<uint64_t, uint32_t, Goal::Speed>();
}

ElementLoop narrowReal(DataType to) {
  if (to == Bool) return convert<double, Flag>();
  if (to == Float16) return convert<double, Half>();
  if (to == BFloat16) return convert<double, BFloat>();
  if (to == Int32) return convert<double, int32_t>();
  return to == UInt64 ? convert<double, uint64_t>() : convert<double, float>();
}

ElementLoop toFloat32(DataType from) {
  switch (from) {
    case Float16:
      return widenHalves;
    case BFloat16:
      return convert<BFloat, float, Goal::Speed>();
    case Bool:
      return convert<Flag, float, Goal::Speed>();
    case Int8:
      return convert<int8_t, float, Goal::Speed>();
    case UInt8:
      return convert<uint8_t, float, Goal::Speed>();
    case Int32:
      return convert<int32_t, float, Goal::Speed>();
    case Int64:
      return convert<int64_t, float>();
    case UInt64:
      return convert<uint64_t, float>();
    default:
      return nullptr;
  }
}

ElementLoop fromFloat32(DataType to) {
  using simd::F32x4;
  switch (to) {
    case Float16:
      return narrowFloats;
    case BFloat16:
      return convert<float, BFloat, Goal::Speed>();
    case Bool:
      return mapToBytes<F32x4>([](F32x4 x) { return asFlags(x != 0); });
    case Int8:
    case UInt8:
      // As through int64: a float beyond int32 is a multiple of 256, unless it saturates there too.
      return mapToBytes<F32x4>(
          [](F32x4 x) { return truncateLanes(x) & 255 & ((x < 0x1p31F) | (x >= 0x1p63F)); });
    case Int32:
      return [](const void* from, const void*, const void*, void* to, int count, const ElementStep&) {
        simd::transform(static_cast<const float*>(from), static_cast<float*>(to), count,
                        [](F32x4 x) { return reinterpret_cast<F32x4>(truncateLanes(x)); });
      };
    default:
      return nullptr;
  }
}

// Bytes are computed with as int32, and int32 as int64 in reductions and functions of one operand.
ElementLoop betweenIntegers(DataType from, DataType to) {
  if (from == UInt8 && to == Int32) return convert<uint8_t, int32_t, Goal::Speed>();
  if (from == Int8 && to == Int32) return convert<int8_t, int32_t, Goal::Speed>();
  if (from == Int32 && (to == UInt8 || to == Int8))
    return mapToBytes<simd::I32x4>([](simd::I32x4 x) { return x & 255; });
  if (from == Int32 && to == Int64) return convert<int32_t, int64_t, Goal::Speed>();
  return from == Int64 && to == Bool ? convert<int64_t, Flag>() : nullptr;
}

}  // namespace

int conversionSteps(DataType from, DataType to, std::span<ElementStep, 2> steps) {
  const ElementLoop direct = to == Float32     ? toFloat32(from)
                             : from == Float32 ? fromFloat32(to)
                                               : betweenIntegers(from, to);
  if (direct != nullptr) {
    steps[0] = {.loop = direct};
    return 1;
  }

  // A real that is out of range saturates in int32 and the 64-bit types, where it may stand for a size with
  // no limit. It wraps in the others.
  const bool viaReal =
      !kIntegerTypes.contains(to) || (kFloatTypes.contains(from) && (to == Int32 || to == UInt64));
  const auto isWide = [&](DataType type) {
    return viaReal ? type == Float64 : type == Int64 || type == UInt64;
  };
  uint8_t count = 0;
  if (!isWide(from) || isWide(to))
    steps[count++] = {.loop = viaReal ? widen<double>(from) : widen<int64_t>(from)};
  if (isWide(to)) return count;
  steps[count] = {.loop = viaReal ? narrowReal(to) : narrowInteger(elementSize(to)), .a = count};
  return count + 1;
}

}  // namespace plateau::kernels
