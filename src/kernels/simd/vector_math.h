#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simd/simd.h"

// Functions of four floats, to be inlined into other kernels' loops. NaN gives NaN. The coefficients
// are minimax fits of the relative error, which stays under 1e-6.
namespace plateau::simd {

// The value in every lane. V8 builds a vector literal anew at each use, with four instructions that
// compete with the arithmetic; this is one load.
template <auto kValue>
[[gnu::always_inline]] inline auto constant() {
  using Vector [[gnu::vector_size(16)]] = decltype(kValue);
  static const volatile Vector kLanes{kValue, kValue, kValue, kValue};
  return Vector{kLanes};
}

// The coefficients go up by degree. Taking them in pairs halves the chain of operations that wait for
// each other, and that chain limits these functions more than their number does.
template <float kConstant, float kLinear, float... kRest>
[[gnu::always_inline]] inline F32x4 polynomial(F32x4 x) {
  const F32x4 slope = constant<kLinear>();
  const F32x4 line = multiplyAdd(slope, x, constant<kConstant>());
  if constexpr (sizeof...(kRest) == 0) {
    return line;
  } else if constexpr (sizeof...(kRest) == 1) {
    return multiplyAdd(constant<kRest...>(), x * x, line);
  } else {
    return multiplyAdd(polynomial<kRest...>(x), x * x, line);
  }
}

[[gnu::always_inline]] inline F32x4 abs(F32x4 x) { return __builtin_elementwise_abs(x); }

// `high` wins if the bounds cross.
[[gnu::always_inline]] inline F32x4 clamp(F32x4 x, float low, float high) {
  return min(max(x, splat(low)), splat(high));
}

template <float kLow, float kHigh>
[[gnu::always_inline]] inline F32x4 clamp(F32x4 x) {
  return min(max(x, constant<kLow>()), constant<kHigh>());
}

// For x up to 89 only, as in a softmax. Below -87 the result is 0, since subnormals are slow.
[[gnu::always_inline]] inline F32x4 expNoOverflow(F32x4 x) {
  // Adding this rounds to an integer n, and leaves the exponent field of 2^(n-1) in the low bits.
  // 2^n itself would overflow just before the result does, so the polynomial is doubled instead.
  const F32x4 rounder = constant<0x1.8p23F + 126>();
  x = max(x, constant<-87.3F>());
  const F32x4 shifted = multiplyAdd(x, constant<1.44269504F>(), rounder);
  const F32x4 n = shifted - rounder;
  const F32x4 coarse = multiplyAdd(n, constant<-0.693145752F>(), x);
  const F32x4 rest = multiplyAdd(n, constant<-1.42860677e-6F>(), coarse);
  const auto power = reinterpret_cast<F32x4>(reinterpret_cast<U32x4>(shifted) << 23);
  return power *
         polynomial<2.0F, 1.99999989F, 0.999987526F, 0.333338724F, 0.0837504838F, 0.0166664755F>(rest);
}

[[gnu::always_inline]] inline F32x4 exp(F32x4 x) { return expNoOverflow(min(x, constant<89.0F>())); }

[[gnu::always_inline]] inline F32x4 sigmoid(F32x4 x) {
  const F32x4 one = constant<1.0F>();
  return one / (one + exp(-x));
}

// Both ratios below pass 1 just before their bounds, so large arguments give exactly 1.
[[gnu::always_inline]] inline F32x4 tanh(F32x4 x) {
  x = clamp<-10.0F, 10.0F>(x);
  const F32x4 square = x * x;
  const F32x4 odd = x * polynomial<1.0F, 0.133744597F, 0.0034877927F, 2.0480885e-5F, 1.3177103e-8F>(square);
  const F32x4 even = polynomial<1.0F, 0.467077735F, 0.0258473187F, 3.2728902e-4F, 7.70387482e-7F>(square);
  return clamp<-1.0F, 1.0F>(odd / even);
}

[[gnu::always_inline]] inline F32x4 erf(F32x4 x) {
  x = clamp<-4.25F, 4.25F>(x);
  const F32x4 square = x * x;
  const F32x4 odd =
      x *
      polynomial<1.12837914F, 0.191553583F, 0.0528758045F, 0.00380828294F, 2.84687094e-4F, 2.02583732e-6F>(
          square);
  const F32x4 even =
      polynomial<1.0F, 0.503092619F, 0.114560909F, 0.0150553336F, 0.00117074905F, 3.7831039e-5F>(square);
  return clamp<-1.0F, 1.0F>(odd / even);
}

// (1 + tanh(y)) / 2 is sigmoid(2y), which is cheaper and does not cancel.
[[gnu::always_inline]] inline F32x4 geluTanh(F32x4 x) {
  return x / (exp(x * polynomial<-1.59576912F, -0.0713548163F>(x * x)) + constant<1.0F>());
}

// Exact. Each lane holds a float16 in its low bits, and zeros above.
[[gnu::always_inline]] inline F32x4 halvesToFloats(U32x4 halves) {
  // Subnormal halves are common among weights, so no step may make a subnormal float.
  const auto magnitude = reinterpret_cast<I32x4>((halves & constant<0x7FFFU>()) << 13);
  const I32x4 isSpecial = magnitude > constant<0x7BFF << 13>();
  const I32x4 normal = (magnitude + constant<112 << 23>()) | (isSpecial & constant<0x7F800000>());
  const I32x4 leastNormal = constant<113 << 23>();
  const F32x4 subnormal =
      reinterpret_cast<F32x4>(magnitude | leastNormal) - reinterpret_cast<F32x4>(leastNormal);
  const I32x4 bits = normal < leastNormal ? reinterpret_cast<I32x4>(subnormal) : normal;
  return reinterpret_cast<F32x4>(reinterpret_cast<U32x4>(bits) | ((halves & constant<0x8000U>()) << 16));
}

// Rounds to nearest, ties to even.
[[gnu::always_inline]] inline U32x4 floatsToHalves(F32x4 value) {
  const F32x4 bounded = min(abs(value), constant<65536.0F>());
  const auto magnitude = reinterpret_cast<U32x4>(bounded);
  const U32x4 normal =
      (magnitude + constant<0xFFFU - (112U << 23)>() + ((magnitude >> 13) & constant<1U>())) >> 13;
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const F32x4 half = constant<0.5F>();
  const U32x4 subnormal = reinterpret_cast<U32x4>(bounded + half) - reinterpret_cast<U32x4>(half);
  U32x4 bits = bounded < constant<0x1p-14F>() ? subnormal : normal;
  bits = value == value ? bits : constant<0x7E00U>();
  return bits | ((reinterpret_cast<U32x4>(value) >> 16) & constant<0x8000U>());
}

using U16x4 = uint16_t __attribute__((vector_size(8)));

[[gnu::always_inline]] inline F32x4 loadHalves(const uint16_t* from) {
#ifdef __wasm_simd128__
  return halvesToFloats(reinterpret_cast<U32x4>(wasm_u32x4_load16x4(from)));
#else
  return halvesToFloats(__builtin_convertvector(load<U16x4>(from), U32x4));
#endif
}

[[gnu::always_inline]] inline void storeHalves(uint16_t* to, F32x4 value) {
#ifdef __wasm_simd128__
  const auto halves = reinterpret_cast<v128_t>(floatsToHalves(value));
  wasm_v128_store64_lane(to, wasm_u16x8_narrow_i32x4(halves, halves), 0);
#else
  store(to, __builtin_convertvector(floatsToHalves(value), U16x4));
#endif
}

// to[i] = function(from[i]), four at a time and with one copy of the function's code. An element's
// result does not depend on its position. `to` may be `from`.
template <typename Function>
[[gnu::always_inline]] inline void transform(const float* from, float* to, int count, Function function) {
  float tail[4];
  float* tailTarget = nullptr;
  for (;;) {
    for (; count >= 4; count -= 4, from += 4, to += 4) store(to, function(load(from)));
    if (count == 0 || tailTarget != nullptr) break;
    store(tail, loadFirst(from, count));
    tailTarget = to;
    from = to = tail;
    count += 4;
  }
  if (tailTarget != nullptr) storeFirst(tailTarget, load(tail), count);
}

}  // namespace plateau::simd
