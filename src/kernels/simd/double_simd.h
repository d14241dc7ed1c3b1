#pragma once

#include "kernels/simd/simd.h"

// Vectors of float64, for steps of float32 kernels that need more digits.
namespace plateau::simd {

using F64x2 = double __attribute__((vector_size(16)));
using U64x2 = uint64_t __attribute__((vector_size(16)));

// As `constant` in vector_math.h.
template <double kValue>
[[gnu::always_inline]] inline F64x2 wideConstant() {
  static const volatile F64x2 kLanes{kValue, kValue};
  return F64x2{kLanes};
}

[[gnu::always_inline]] inline F64x2 multiplyAdd(F64x2 a, F64x2 b, F64x2 c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f64x2(a, b, c);
#else
  return a * b + c;
#endif
}

// Lanes kFirst and kFirst + 1.
template <int kFirst>
[[gnu::always_inline]] inline F64x2 widen(F32x4 x) {
#ifdef __wasm_simd128__
  const auto lanes = reinterpret_cast<v128_t>(x);
  return reinterpret_cast<F64x2>(
      wasm_f64x2_promote_low_f32x4(kFirst == 0 ? lanes : wasm_i64x2_shuffle(lanes, lanes, 1, 1)));
#else
  return F64x2{x[kFirst], x[kFirst + 1]};
#endif
}

[[gnu::always_inline]] inline F32x4 narrow(F64x2 low, F64x2 high) {
#ifdef __wasm_simd128__
  const auto half = [](F64x2 x) {
    v128_t floats = wasm_f32x4_demote_f64x2_zero(reinterpret_cast<v128_t>(x));
    pin(floats);  // Or else Clang converts each lane apart.
    return floats;
  };
  return reinterpret_cast<F32x4>(wasm_i64x2_shuffle(half(low), half(high), 0, 2));
#else
  return __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3), F32x4);
#endif
}

}  // namespace plateau::simd
