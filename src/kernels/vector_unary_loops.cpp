// Functions of one float32 operand, four elements at a time.
#include <Eigen/Core>

#include "kernels/elementwise.h"

namespace plateau::kernels {
namespace {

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

// Eigen sees four floats at a time. On a longer array it would take the ends, which depend on the
// address, through scalar code that rounds differently.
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

[[gnu::always_inline]] inline F32x4 expMinusOne(F32x4 x) {
  const F32x4 nearZero = x * simd::polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720);
  return simd::abs(x) < 0.25F ? nearZero : simd::exp(x) - 1.0F;
}

F32x4 softplus(F32x4 x) {
  // log(1 + e) is 2 atanh(e / (2 + e)), whose series is short as the argument is at most 1/3.
  const F32x4 e = simd::expNoOverflow(-simd::abs(x));
  const F32x4 s = e / (2.0F + e);
  return simd::max(x, simd::splat(0)) +
         s * simd::polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
}

F32x4 mish(F32x4 x) {
  // tanh(log(1 + e)) is n / (n + 2) with n = e (e + 2), which rounds to 1 long before it overflows.
  const F32x4 e = simd::expNoOverflow(simd::min(x, simd::splat(20)));
  const F32x4 n = e * (e + 2.0F);
  return x * (n / (n + 2.0F));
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
      return mapArrays([](const auto& x) { return x.exp(); });
    case Log:
      return mapArrays([](const auto& x) { return x.log(); });
    case Sin:
      return mapArrays([](const auto& x) { return x.sin(); });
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
