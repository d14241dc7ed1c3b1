#include "kernels/elementwise/activation.h"

#include "kernels/simd/side_by_side.h"

namespace plateau::kernels {
namespace {

using Kind = Activation::Kind;

template <Kind kKind>
void activateAs(float alpha, float beta, const float* from, float* to, int count) {
  const Activation activation{kKind, alpha, beta};
  if constexpr (kKind <= Kind::HardSwish) {
    for (; count >= 16; count -= 16, from += 16, to += 16) {
      for (int i = 0; i < 16; i += 4) simd::store(to + i, activation.apply<kKind>(simd::load(from + i)));
    }
  }
  simd::transform(from, to, count, [&](simd::F32x4 x) { return activation.apply<kKind>(x); });
}

// x / 2 + |x / 2| * erf(|x| / sqrt(2)). That needs erf only to an absolute error, here 9e-7, for which 1 -
// erf can be a polynomial to the power of -8, with no bounds.
void activateAsGelu(float /*alpha*/, float /*beta*/, const float* from, float* to, int count) {
  simd::transformSideBySide<4>(from, to, count, [](simd::Vectors<4>& x) {
    const simd::F32x4 half = simd::constant<0.5F>();
    simd::setEach(x, [&](size_t i) { return x[i] * half; });
    simd::Vectors<4> size;
    simd::setEach(size, [&](size_t i) { return simd::abs(x[i]); });
    auto power =
        simd::polynomialOfEach<1.0F, 0.199469775F, 0.179084629F, 0.0691095814F, 0.0147134261F, 0.00492951833F,
                               0.00519777974F, -0.00173070305F, 0.000685520761F>(size);
    for (int squarings = 0; squarings < 3; ++squarings)
      simd::setEach(power, [&](size_t i) { return power[i] * power[i]; });
    const simd::F32x4 one = simd::constant<1.0F>();
    simd::setEach(x, [&](size_t i) { return simd::multiplyAdd(size[i], one - one / power[i], x[i]); });
  });
}

// In the order of Kind.
constexpr decltype(&activateAs<Kind::None>) kLoops[] = {
    activateAs<Kind::None>,        activateAs<Kind::Relu>,
    activateAs<Kind::Clip>,        activateAs<Kind::LeakyRelu>,
    activateAs<Kind::HardSigmoid>, activateAs<Kind::HardSwish>,
    activateAs<Kind::Sigmoid>,     activateAs<Kind::Tanh>,
    activateAs<Kind::Silu>,        activateAsGelu,
    activateAs<Kind::GeluTanh>,
};

}  // namespace

void activate(Activation activation, const float* from, float* to, int count) {
  if (activation.kind == Kind::None && from == to) return;
  kLoops[static_cast<int>(activation.kind)](activation.alpha, activation.beta, from, to, count);
}

}  // namespace plateau::kernels
