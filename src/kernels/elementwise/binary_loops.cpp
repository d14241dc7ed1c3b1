#include <cmath>
#include <functional>

#include "kernels/elementwise/element_loop.h"
#include "kernels/elementwise/power.h"

namespace plateau::kernels {
namespace {

using enum Function;

// `apply` takes floats and vectors of them alike, and gives the same bits for both.
template <typename Apply>
ElementLoop mapVectors(Apply /*apply*/) {
  return [](const void* first, const void* second, const void*, void* result, int count, const ElementStep&) {
    const auto* a = static_cast<const float*>(first);
    const auto* b = static_cast<const float*>(second);
    auto* out = static_cast<float*>(result);
    PLATEAU_PLAIN_LOOP
    for (; count >= 16; count -= 16, a += 16, b += 16, out += 16) {
      for (int i = 0; i < 16; i += 4) simd::store(out + i, Apply{}(simd::load(a + i), simd::load(b + i)));
    }
    forEachElement<Goal::Size>(count, [&](int i) { out[i] = Apply{}(a[i], b[i]); });
  };
}

template <typename T, typename Apply>
ElementLoop mapReals(Apply apply) {
  if constexpr (std::is_same_v<T, float>) {
    return mapVectors(apply);
  } else {
    return mapTwo<T>(apply);
  }
}

// Masks are made from int64 tokens and positions.
template <typename Compare>
void compareLongs(const void* first, const void* second, const void*, void* result, int count,
                  const ElementStep&) {
  using I64x2 = int64_t __attribute__((vector_size(16)));
  const auto* a = static_cast<const int64_t*>(first);
  const auto* b = static_cast<const int64_t*>(second);
  auto* out = static_cast<uint8_t*>(result);
  const auto two = [&](int i) {
    return reinterpret_cast<simd::I32x4>(Compare{}(simd::load<I64x2>(a + i), simd::load<I64x2>(b + i)));
  };
  PLATEAU_PLAIN_LOOP
  for (; count >= 4; count -= 4, a += 4, b += 4, out += 4) {
    const simd::I32x4 flags = asFlags(__builtin_shufflevector(two(0), two(2), 0, 2, 4, 6));
    simd::store(out, reinterpret_cast<simd::U32x4>(simd::narrowToBytes(flags, flags, flags, flags))[0]);
  }
  forEachElement<Goal::Size>(count, [&](int i) { out[i] = Compare{}(a[i], b[i]); });
}

template <typename T, typename Compare>
ElementLoop mapComparison(Compare compare) {
  if constexpr (sizeof(T) == 4) {
    using Vector [[gnu::vector_size(16)]] = T;
    return mapToBytes<Vector>([](Vector a, Vector b) { return asFlags(Compare{}(a, b)); });
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return compareLongs<Compare>;
  } else {
    return mapTwo<T>(compare);
  }
}

// a > b is b < a, so each loop serves twice.
template <typename T, typename Compare>
void compareSwapped(const void* a, const void* b, const void* c, void* out, int count,
                    const ElementStep& step) {
  ElementLoop loop = mapComparison<T>(Compare{});
  simd::pin(loop);  // Or else the loop would be inlined here.
  loop(b, a, c, out, count, step);
}

template <typename T>
ElementLoop comparisonLoop(Function function) {
  switch (function) {
    case Equal:
      return mapComparison<T>(std::equal_to<>{});
    case Less:
      return mapComparison<T>(std::less<>{});
    case LessOrEqual:
      return mapComparison<T>(std::less_equal<>{});
    case Greater:
      return compareSwapped<T, std::less<>>;
    default:
      return compareSwapped<T, std::less_equal<>>;
  }
}

// std::fmod works a bit at a time. The quotient of two floats is nearly always small, and then float64 holds
// it and its product with the divisor exactly.
template <typename T>
[[gnu::noinline]] T remainderOf(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    const double quotient = std::trunc(double{a} / b);
    if (std::fabs(quotient) < 0x1p28 && std::isfinite(b))
      return std::copysign(static_cast<float>(a - quotient * b), a);
  }
  return static_cast<T>(std::fmod(double{a}, double{b}));
}

// Turns a remainder with the dividend's sign into one with the divisor's.
template <typename T>
T floorRemainder(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

template <typename T>
ElementLoop realLoop(Function function) {
  switch (function) {
    case Add:
      return mapReals<T>(std::plus<>{});
    case Sub:
      return mapReals<T>(std::minus<>{});
    case Mul:
      return mapReals<T>(std::multiplies<>{});
    case Div:
      return mapReals<T>(std::divides<>{});
    // Only NaN fails both comparisons, and the sum passes it on.
    case Min:
      return mapReals<T>([](auto a, auto b) { return a <= b ? a : (b < a ? b : a + b); });
    case Max:
      return mapReals<T>([](auto a, auto b) { return a >= b ? a : (b > a ? b : a + b); });
    case PRelu:
      return mapReals<T>([](auto x, auto slope) { return x < 0 ? x * slope : x; });
    case Square:
      return mapReals<T>([](auto x, auto) { return x * x; });
    case Cube:
      return mapReals<T>([](auto x, auto) { return x * x * x; });
    case Pow:
      if constexpr (std::is_same_v<T, float>) return powerOfFloats;
      return powerLoop(DataType::Float64, DataType::Float64);
    case Phase:
      return mapTwo<T>([](T y, T x) { return static_cast<T>(std::atan2(y + 0.0, x + 0.0)); });
    case FMod:
      return mapTwo<T>([](T a, T b) { return remainderOf(a, b); });
    case Mod:
      // A zero takes the divisor's sign too.
      return mapTwo<T>([](T a, T b) { return std::copysign(floorRemainder(remainderOf(a, b), b), b); });
    default:
      return comparisonLoop<T>(function);
  }
}

// The one quotient that overflows is that of the lowest integer by -1.
template <typename T>
bool isMinusOne(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

template <typename T>
T truncatedRemainder(T a, T b) {
  return b == 0 || isMinusOne(b) ? 0 : a % b;
}

// The functions for which the sign does not matter. Null for the others.
template <typename Bits>
ElementLoop wrappingLoop(Function function) {
  constexpr Goal kGoal = sizeof(Bits) == 4 ? Goal::Speed : Goal::Size;
  switch (function) {
    case Add:
      return mapTwo<Bits, Bits, Goal::Speed>(std::plus<>{});
    case Sub:
      return mapTwo<Bits, Bits, kGoal>(std::minus<>{});
    case Mul:
      return mapTwo<Bits, Bits, kGoal>(std::multiplies<>{});
    case BitwiseAnd:
      return mapTwo<Bits, Bits, kGoal>(std::bit_and<>{});
    case BitwiseOr:
      return mapTwo<Bits, Bits, kGoal>(std::bit_or<>{});
    case BitwiseXor:
      return mapTwo<Bits, Bits, kGoal>(std::bit_xor<>{});
    case ShiftLeft:
      return mapTwo<Bits>([](Bits a, Bits b) -> Bits { return b < 8 * sizeof(Bits) ? a << b : 0; });
    default:
      return nullptr;
  }
}

template <typename T>
ElementLoop integerLoop(Function function) {
  using Bits = std::make_unsigned_t<T>;
  if (const ElementLoop loop = wrappingLoop<Bits>(function)) return loop;
  switch (function) {
    case Div:
      return mapTwo<T>([](T a, T b) -> T { return b == 0 ? 0 : isMinusOne(b) ? T(0 - Bits(a)) : a / b; });
    case FMod:
      return mapTwo<T>([](T a, T b) { return truncatedRemainder(a, b); });
    case Mod:
      return mapTwo<T>([](T a, T b) { return floorRemainder(truncatedRemainder(a, b), b); });
    case ShiftRight:
      return mapTwo<T>([](T a, T b) -> T { return Bits(b) < 8 * sizeof(T) ? a >> b : a < 0 ? -1 : 0; });
    case Min:
      return mapTwo<T>([](T a, T b) { return b < a ? b : a; });
    case Max:
      return mapTwo<T>([](T a, T b) { return a < b ? b : a; });
    case PRelu:
      return mapTwo<T>([](T x, T slope) { return x < 0 ? T(Bits(x) * Bits(slope)) : x; });
    default:
      return comparisonLoop<T>(function);
  }
}

// Any byte but zero is true.
template <typename Apply>
ElementLoop mapBools(Apply /*apply*/) {
  return mapTwo<uint8_t, uint8_t, Goal::Speed>(
      [](uint8_t a, uint8_t b) -> bool { return Apply{}(a != 0, b != 0); });
}

ElementLoop boolLoop(Function function) {
  if (function == And) return mapBools(std::bit_and<>{});
  if (function == Or) return mapBools(std::bit_or<>{});
  return function == Xor ? mapBools(std::not_equal_to<>{}) : mapBools(std::equal_to<>{});
}

[[gnu::noinline]] uint64_t wrappingPower(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1U) != 0) result *= base;
  }
  return result;
}

template <typename Base, typename Exponent>
ElementLoop mapPower() {
  return mapTwo<Base, Exponent>([](Base base, Exponent exponent) -> Base {
    if constexpr (std::is_integral_v<Base> && std::is_integral_v<Exponent>) {
      // The reciprocal of anything but 1 and -1 truncates to zero.
      if (exponent < 0 && base != 1 && base != -1) return 0;
      return static_cast<Base>(wrappingPower(base, exponent));
    } else {
      const double power = std::pow(static_cast<double>(base), static_cast<double>(exponent));
      if constexpr (std::is_integral_v<Base>) return truncateTo<Base>(power);
      return static_cast<Base>(power);
    }
  });
}

template <typename Base>
ElementLoop powerOf(DataType exponent) {
  if (exponent == DataType::Float32) return mapPower<Base, float>();
  if (exponent == DataType::Float64) return mapPower<Base, double>();
  return exponent == DataType::Int64 ? mapPower<Base, int64_t>() : mapPower<Base, uint64_t>();
}

template <typename T>
void select(const void* conditions, const void* a, const void* b, void* out, int count, const ElementStep&) {
  forEachElement<sizeof(T) == 4 ? Goal::Speed : Goal::Size>(count, [&](int i) {
    const T ifTrue = static_cast<const T*>(a)[i];
    const T ifFalse = static_cast<const T*>(b)[i];
    const T mask = static_cast<const uint8_t*>(conditions)[i] != 0 ? ~T{0} : 0;
    static_cast<T*>(out)[i] = ifFalse ^ ((ifTrue ^ ifFalse) & mask);
  });
}

}  // namespace

ElementLoop binaryLoop(Function function, DataType type) {
  switch (type) {
    case DataType::Float32:
      return realLoop<float>(function);
    case DataType::Float64:
      return realLoop<double>(function);
    case DataType::Int64:
      return integerLoop<int64_t>(function);
    case DataType::UInt64:
      return integerLoop<uint64_t>(function);
    case DataType::Bool:
      return boolLoop(function);
    default:
      return integerLoop<int32_t>(function);
  }
}

ElementLoop powerLoop(DataType base, DataType exponent) {
  if (base == DataType::Float32) return exponent == base ? powerOfFloats : powerOf<float>(exponent);
  if (base == DataType::Float64) return powerOf<double>(exponent);
  return base == DataType::Int64 ? powerOf<int64_t>(exponent) : powerOf<int32_t>(exponent);
}

ElementLoop selectLoop(int elementBytes) {
  if (elementBytes == 1) return select<uint8_t>;
  if (elementBytes == 2) return select<uint16_t>;
  return elementBytes == 4 ? select<uint32_t> : select<uint64_t>;
}

}  // namespace plateau::kernels
