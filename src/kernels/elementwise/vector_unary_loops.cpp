// Functions of one float32 operand, four elements at a time.
#include <Eigen/Core>

#include "kernels/elementwise/element_loop.h"

namespace plateau::kernels {
namespace {

using simd::constant;
using simd::F32x4;

template <typename Apply>
ElementLoop mapVectors(Apply /*apply*/) {
  return [](const void* from, const void*, const void*, void* to, int count, const ElementStep& step) {
    const Activation parameters = step.parameters;
    simd::transform(static_cast<const float*>(from), static_cast<float*>(to), count,
                    [&](F32x4 x) __attribute__((flatten)) {
                      if constexpr (std::is_invocable_v<Apply, F32x4>) {
                        return Apply{}(x);
                      } else {
                        return Apply{}(x, parameters.alpha, parameters.beta);
                      }
                    });
  };
}

// Eigen is given four floats at a time. On a longer array it would compute the unaligned ends with scalar
// code, which rounds differently, and results would depend on the array's address.
template <typename Expression>
[[gnu::always_inline]] inline F32x4 withEigen(F32x4 x, Expression expression) {
  float lanes[4];
  simd::store(lanes, x);
  Eigen::Map<Eigen::Array4f> array(lanes);
  array = expression(array);
  return simd::load(lanes);
}

template <typename Expression>
ElementLoop mapArrays(Expression /*expression*/) {
  return mapVectors([](F32x4 x) { return withEigen(x, Expression{}); });
}

// An exp that stays accurate where its result is subnormal. Eigen's is several times slower here, as wasm
// lacks SSE's conversion to integers.
F32x4 exponential(F32x4 x) {
  const auto isTiny = x < constant<-64.0F>();
  const F32x4 power = simd::exp(isTiny ? x + constant<32.0F>() : x);
  return power * (isTiny ? constant<1.26641655e-14F>() : constant<1.0F>());
}

[[gnu::noinline]] F32x4 sineOfAnySize(F32x4 x) {
  return withEigen(x, [](const auto& angles) { return angles.sin(); });
}

// Vocoders take the sine of every activation, so moderate angles get a shorter way than Eigen's.
F32x4 sine(F32x4 x) {
  const F32x4 rounder = constant<0x1.8p23F>();
  const F32x4 shifted = simd::multiplyAdd(x, constant<0.318309886F>(), rounder);
  const F32x4 halfTurns = shifted - rounder;
  // Pi in parts that are short enough for exact products.
  F32x4 rest = simd::multiplyAdd(halfTurns, constant<-3.140625F>(), x);
  rest = simd::multiplyAdd(halfTurns, constant<-9.67502594e-4F>(), rest);
  rest = simd::multiplyAdd(halfTurns, constant<-1.50995799e-7F>(), rest);
  const F32x4 series =
      rest * simd::polynomial<1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800>(
                 rest * rest);
  const auto sign = reinterpret_cast<simd::U32x4>(shifted) << 31;
  const auto result = reinterpret_cast<F32x4>(reinterpret_cast<simd::U32x4>(series) ^ sign);
  const auto isLarge = simd::abs(x) > constant<4096.0F>();
  if (__builtin_reduce_or(isLarge) != 0) [[unlikely]]
    return isLarge ? sineOfAnySize(x) : result;
  return result;
}

F32x4 expMinusOne(F32x4 x) {
  const F32x4 nearZero = x * simd::polynomial<1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720>(x);
  return simd::abs(x) < constant<0.25F>() ? nearZero : simd::exp(x) - constant<1.0F>();
}

F32x4 softplus(F32x4 x) {
  // log(1 + e) is 2 atanh(e / (2 + e)), whose series is short as the argument is at most 1/3.
  const F32x4 e = simd::expNoOverflow(-simd::abs(x));
  const F32x4 s = e / (e + constant<2.0F>());
  return simd::max(x, simd::splat(0)) +
         s * simd::polynomial<2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13>(s * s);
}

F32x4 mish(F32x4 x) {
  // tanh(log(1 + e)) is n / (n + 2) with n = e (e + 2), which rounds to 1 long before it overflows.
  const F32x4 e = simd::expNoOverflow(simd::min(x, constant<20.0F>()));
  const F32x4 n = e * (e + constant<2.0F>());
  return x * (n / (n + constant<2.0F>()));
}

F32x4 logarithm(F32x4 x) {
  using simd::I32x4;
  const auto isSubnormal = x < constant<0x1p-126F>();
  const auto bits = reinterpret_cast<I32x4>(isSubnormal ? x * constant<0x1p24F>() : x);
  // The mantissa is between sqrt(1/2) and sqrt(2), and its logarithm is 2 atanh((m - 1) / (m + 1)).
  const I32x4 exponent = (bits - constant<0x3F3504F3>()) >> 23;
  const auto mantissa = reinterpret_cast<F32x4>(bits - exponent * (1 << 23));
  const F32x4 s = (mantissa - constant<1.0F>()) / (mantissa + constant<1.0F>());
  const F32x4 near = s * simd::polynomial<2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9>(s * s);
  const F32x4 n = simd::toFloats(exponent - (isSubnormal & constant<24>()));
  const F32x4 result =
      simd::multiplyAdd(n, constant<0.693145752F>(), simd::multiplyAdd(n, constant<1.42860677e-6F>(), near));
  const F32x4 infinity = constant<INFINITY>();
  const I32x4 isUsual = (x > 0) & (x < infinity);
  if (simd::laneBits(isUsual) == 15) [[likely]]
    return result;
  return isUsual ? result : x == 0 ? -infinity : x < 0 ? constant<NAN>() : x;
}

// Functions that others build on are not inlined, to keep one copy of each.
[[gnu::noinline]] F32x4 cosine(F32x4 x) {
  return withEigen(x, [](const auto& angles) { return angles.cos(); });
}

[[gnu::noinline]] F32x4 logOfOnePlus(F32x4 x) {
  // The quotient undoes the rounding of the sum.
  const F32x4 sum = x + constant<1.0F>();
  const F32x4 rounded = sum - constant<1.0F>();
  return rounded == 0 ? x : logarithm(sum) * (rounded == x ? constant<1.0F>() : x / rounded);
}

// Asinh and Acosh are log(1 + moderate), or log(2 size) where a square could overflow.
[[gnu::noinline]] F32x4 inverseHyperbolic(F32x4 size, F32x4 moderate) {
  const auto isLarge = size > constant<1e9F>();
  return logOfOnePlus(isLarge ? size : moderate) + (isLarge ? constant<0.693147181F>() : F32x4{});
}

// exp(size) / 2, which is still finite a little after exp(size) is not.
[[gnu::noinline]] F32x4 halfExponential(F32x4 size) {
  const F32x4 root = simd::exp(size * constant<0.5F>());
  return root * constant<0.5F>() * root;
}

F32x4 withSignOf(F32x4 size, F32x4 x) { return __builtin_elementwise_copysign(size, x); }
F32x4 squareRoot(F32x4 x) { return __builtin_elementwise_sqrt(x); }

F32x4 hyperbolicSine(F32x4 x) {
  const F32x4 half = halfExponential(simd::abs(x));
  const F32x4 nearZero = x * simd::polynomial<1.0F, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880>(x * x);
  return simd::abs(x) < constant<1.0F>() ? nearZero : withSignOf(half - constant<0.25F>() / half, x);
}

F32x4 hyperbolicCosine(F32x4 x) {
  const F32x4 half = halfExponential(simd::abs(x));
  return simd::max(half + constant<0.25F>() / half, constant<1.0F>());
}

F32x4 inverseHyperbolicSine(F32x4 x) {
  const F32x4 one = constant<1.0F>();
  const F32x4 size = simd::abs(x);
  return withSignOf(inverseHyperbolic(size, size + x * x / (one + squareRoot(one + x * x))), x);
}

F32x4 inverseHyperbolicCosine(F32x4 x) {
  const F32x4 one = constant<1.0F>();
  return inverseHyperbolic(x, x - one + squareRoot(x - one) * squareRoot(x + one));
}

F32x4 inverseHyperbolicTangent(F32x4 x) {
  const F32x4 size = simd::abs(x);
  return withSignOf(constant<0.5F>() * logOfOnePlus((size + size) / (constant<1.0F>() - size)), x);
}

void activationLoop(const void* from, const void*, const void*, void* to, int count,
                    const ElementStep& step) {
  activate(step.parameters, static_cast<const float*>(from), static_cast<float*>(to), count);
}

}  // namespace

ElementLoop vectorUnaryLoop(Function function) {
  using enum Function;
  switch (function) {
    case Activate:
      return activationLoop;
    case Abs:
      return mapArrays([](const auto& x) { return x.abs(); });
    case Neg:
      return mapArrays([](const auto& x) { return -x; });
    case Reciprocal:
      return mapVectors([](F32x4 x) { return 1.0F / x; });
    case Sqrt:
      return mapArrays([](const auto& x) { return x.sqrt(); });
    case Floor:
      return mapArrays([](const auto& x) { return x.floor(); });
    case Ceil:
      return mapArrays([](const auto& x) { return x.ceil(); });
    case Round:
      return mapVectors([](F32x4 x) { return __builtin_elementwise_roundeven(x); });
    case Exp:
      return mapVectors([](F32x4 x) { return exponential(x); });
    case Log:
      return mapVectors([](F32x4 x) { return logarithm(x); });
    case Log1p:
      return mapVectors([](F32x4 x) { return logOfOnePlus(x); });
    case Expm1:
      return mapVectors([](F32x4 x) { return expMinusOne(x); });
    case Sin:
      return mapVectors([](F32x4 x) { return sine(x); });
    case Cos:
      return mapVectors([](F32x4 x) { return cosine(x); });
    case Tan:
      return mapVectors([](F32x4 x) { return sine(x) / cosine(x); });
    case Asin:
      return mapArrays([](const auto& x) { return x.asin(); });
    case Acos:
      return mapArrays([](const auto& x) { return x.acos(); });
    case Sinh:
      return mapVectors([](F32x4 x) { return hyperbolicSine(x); });
    case Cosh:
      return mapVectors([](F32x4 x) { return hyperbolicCosine(x); });
    case Asinh:
      return mapVectors([](F32x4 x) { return inverseHyperbolicSine(x); });
    case Acosh:
      return mapVectors([](F32x4 x) { return inverseHyperbolicCosine(x); });
    case Atanh:
      return mapVectors([](F32x4 x) { return inverseHyperbolicTangent(x); });
    case Atan:
      return mapArrays([](const auto& x) { return x.atan(); });
    case Erf:
      return mapVectors([](F32x4 x) { return simd::erf(x); });
    case Elu:
      return mapVectors([](F32x4 x, float alpha, float) { return x < 0 ? alpha * expMinusOne(x) : x; });
    case Selu:
      return mapVectors(
          [](F32x4 x, float alpha, float gamma) { return gamma * (x < 0 ? alpha * expMinusOne(x) : x); });
    case Softplus:
      return mapVectors([](F32x4 x) { return softplus(x); });
    case Softsign:
      return mapVectors([](F32x4 x) { return x / (1.0F + simd::abs(x)); });
    case Mish:
      return mapVectors([](F32x4 x) { return mish(x); });
    case Celu:
      return mapVectors(
          [](F32x4 x, float alpha, float) { return x < 0 ? alpha * expMinusOne(x / alpha) : x; });
    case Sign:
      // Scaling takes every number past 1 in size, but for the zeros and NaN.
      return mapVectors([](F32x4 x) { return simd::clamp(x * 0x1p100F * 0x1p100F, -1, 1); });
    case Shrink:
      return mapVectors([](F32x4 x, float limit, float bias) {
        return x < -limit ? x + bias : x > limit ? x - bias : F32x4{};
      });
    case ThresholdedRelu:
      return mapVectors([](F32x4 x, float alpha, float) { return x > alpha ? x : F32x4{}; });
    case IsNaN:
      return mapToBytes<F32x4>([](F32x4 x) { return asFlags(x != x); });
    case IsInf:
      return mapToBytes<F32x4>([](F32x4 x, const Activation& counts) {
        // Nothing equals NaN.
        return asFlags((x == (counts.alpha != 0 ? -INFINITY : NAN)) |
                       (x == (counts.beta != 0 ? INFINITY : NAN)));
      });
    default:
      return nullptr;
  }
}

}  // namespace plateau::kernels
