#pragma once

#include <cstdint>
#include <limits>

#include "kernels/simd/vector_math.h"

namespace plateau::kernels {

// A function of one float that a product or a convolution can apply as it stores its results.
struct Activation {
  enum class Kind : uint8_t {
    None,
    Relu,
    Clip,         // Between alpha and beta.
    LeakyRelu,    // alpha * x below zero.
    HardSigmoid,  // clamp(alpha * x + beta, 0, 1).
    HardSwish,    // x * clamp(alpha * x + beta, 0, 1).
    Sigmoid,
    Tanh,
    Silu,  // x * sigmoid(alpha * x).
    Gelu,
    GeluTanh,
  };

  Kind kind = Kind::None;
  float alpha = 0;
  float beta = 0;

  // None, Relu and Clip are all clamp(x, lowest(), highest()), which a store can do without a branch.
  bool isClamp() const { return kind <= Kind::Clip; }
  float lowest() const { return kind == Kind::Clip ? alpha : kind == Kind::Relu ? 0 : -kInfinity; }
  float highest() const { return kind == Kind::Clip ? beta : kInfinity; }

  template <Kind kKind>
  [[gnu::always_inline]] simd::F32x4 apply(simd::F32x4 x) const {
    static_assert(kKind != Kind::Gelu, "it takes several vectors at once: use activate");
    using simd::splat;
    if constexpr (kKind == Kind::Relu) return simd::max(x, splat(0));
    if constexpr (kKind == Kind::Clip) return simd::clamp(x, alpha, beta);
    if constexpr (kKind == Kind::LeakyRelu) return x < 0 ? x * alpha : x;
    if constexpr (kKind == Kind::HardSigmoid) {
      return simd::min(simd::max(simd::multiplyAdd(x, splat(alpha), splat(beta)), splat(0)),
                       simd::constant<1.0F>());
    }
    if constexpr (kKind == Kind::HardSwish) return x * apply<Kind::HardSigmoid>(x);
    if constexpr (kKind == Kind::Sigmoid) return simd::sigmoid(x);
    if constexpr (kKind == Kind::Tanh) return simd::tanh(x);
    if constexpr (kKind == Kind::Silu) return x / (simd::exp(x * -alpha) + simd::constant<1.0F>());
    if constexpr (kKind == Kind::GeluTanh) return simd::geluTanh(x);
    return x;
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
};

// Any kind, on the calling thread. `to` may be `from`.
void activate(Activation activation, const float* from, float* to, int count);

}  // namespace plateau::kernels
