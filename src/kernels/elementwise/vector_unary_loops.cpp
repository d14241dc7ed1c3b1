// Functions of one float32 operand, four elements at a time.
#include <Eigen/Core>

#include "kernels/elementwise/elementwise.h"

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
      return mapArrays([](const auto& x) { return x.log(); });
    case Sin:
      return mapVectors([](F32x4 x) { return sine(x); });
    case Cos:
      return mapArrays([](const auto& x) { return x.cos(); });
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
    default:
      return nullptr;
  }
}

}  // namespace plateau::kernels
