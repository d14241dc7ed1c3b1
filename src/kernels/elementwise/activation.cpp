#include "kernels/elementwise/activation.h"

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

// In the order of Kind.
constexpr decltype(&activateAs<Kind::None>) kLoops[] = {
    activateAs<Kind::None>,      activateAs<Kind::Relu>,        activateAs<Kind::Clip>,
    activateAs<Kind::LeakyRelu>, activateAs<Kind::HardSigmoid>, activateAs<Kind::HardSwish>,
    activateAs<Kind::Sigmoid>,   activateAs<Kind::Tanh>,        activateAs<Kind::Silu>,
    activateAs<Kind::Gelu>,      activateAs<Kind::GeluTanh>,
};

}  // namespace

void activate(Activation activation, const float* from, float* to, int count) {
  if (activation.kind == Kind::None && from == to) return;
  kLoops[static_cast<int>(activation.kind)](activation.alpha, activation.beta, from, to, count);
}

}  // namespace plateau::kernels
