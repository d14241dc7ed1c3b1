// Powers of floats, as 2^(y log2 x) in float64. In float32 the product would lose several digits.
#include "kernels/elementwise/power.h"

#include <cmath>
#include <numbers>

#include "kernels/simd/double_simd.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::constant;
using simd::F32x4;
using simd::F64x2;
using simd::I32x4;
using simd::multiplyAdd;
using simd::U64x2;
using simd::wideConstant;
using simd::widen;

// As simd::polynomial, with every coefficient times kScale.
template <double kScale, double kConstant, double kLinear, double... kRest>
[[gnu::always_inline]] inline F64x2 series(F64x2 x) {
  const F64x2 line = multiplyAdd(wideConstant<kScale * kLinear>(), x, wideConstant<kScale * kConstant>());
  if constexpr (sizeof...(kRest) == 0) {
    return line;
  } else {
    return multiplyAdd(series<kScale, kRest...>(x), x * x, line);
  }
}

// (mantissa * 2^scale)^y, for a mantissa between sqrt(1/2) and sqrt(2).
[[gnu::always_inline]] inline F64x2 raise(F64x2 mantissa, F64x2 scale, F64x2 y) {
  // log(m) is 2 atanh((m - 1) / (m + 1)).
  const F64x2 one = wideConstant<1.0>();
  const F64x2 s = (mantissa - one) / (mantissa + one);
  const F64x2 atanh =
      series<2 * std::numbers::log2e, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11>(s * s);
  F64x2 t = y * multiplyAdd(s, atanh, scale);
  // Beyond these, a float is zero or infinite.
  const F64x2 low = wideConstant<-200.0>();
  const F64x2 high = wideConstant<200.0>();
  t = t < low ? low : t;
  t = high < t ? high : t;
  // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits.
  const F64x2 rounder = wideConstant<0x1.8p52 + 1023>();
  const F64x2 shifted = t + rounder;
  const F64x2 rest = (t - (shifted - rounder)) * wideConstant<std::numbers::ln2>();
  return reinterpret_cast<F64x2>(reinterpret_cast<U64x2>(shifted) << 52) *
         series<1.0, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040>(rest);
}

[[gnu::always_inline]] inline F32x4 power(F32x4 x, F32x4 y) {
  const F32x4 size = simd::abs(x);
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const I32x4 exponent = (reinterpret_cast<I32x4>(size) - constant<kRootOfHalf>()) >> 23;
  const auto mantissa = reinterpret_cast<F32x4>(reinterpret_cast<I32x4>(size) - exponent * (1 << 23));
  const F32x4 scale = simd::toFloats(exponent);
  auto bits = reinterpret_cast<I32x4>(simd::narrow(raise(widen<0>(mantissa), widen<0>(scale), widen<0>(y)),
                                                   raise(widen<2>(mantissa), widen<2>(scale), widen<2>(y))));

  // Zeros and negative bases are common, so they do not leave the vector.
  const I32x4 isZero = (x == 0) & (y > 0);
  const I32x4 isWhole = __builtin_elementwise_trunc(y) == y;
  const F32x4 half = y * constant<0.5F>();
  const I32x4 isOdd = isWhole & (__builtin_elementwise_trunc(half) != half);
  bits = (bits & ~isZero) | (reinterpret_cast<I32x4>(x) & isOdd & constant<INT32_MIN>());
  bits |= (x < 0) & ~isWhole & constant<0x7FC00000>();
  return reinterpret_cast<F32x4>(bits);
}

}  // namespace

void powerOfFloats(const void* bases, const void* exponents, const void* /*unused*/, void* results, int count,
                   const ElementStep& /*step*/) {
  const auto* a = static_cast<const float*>(bases);
  const auto* b = static_cast<const float*>(exponents);
  auto* to = static_cast<float*>(results);
  PLATEAU_PLAIN_LOOP
  for (; count > 0; count -= 4, a += 4, b += 4, to += 4) {
    const F32x4 x = count >= 4 ? simd::load(a) : simd::loadFirst(a, count);
    const F32x4 y = count >= 4 ? simd::load(b) : simd::loadFirst(b, count);
    const F32x4 result = power(x, y);
    count >= 4 ? simd::store(to, result) : simd::storeFirst(to, result, count);
    const F32x4 infinity = constant<INFINITY>();
    const I32x4 isUsual = ((simd::abs(x) >= constant<0x1p-126F>()) | ((x == 0) & (y > 0))) &
                          (simd::abs(x) < infinity) & (simd::abs(y) < infinity);
    if (simd::laneBits(isUsual) == 15) [[likely]]
      continue;
    PLATEAU_PLAIN_LOOP
    for (int lane = 0; lane < std::min(count, 4); ++lane) {
      if (isUsual[lane] == 0) to[lane] = static_cast<float>(std::pow(double{x[lane]}, double{y[lane]}));
    }
  }
}

}  // namespace plateau::kernels
