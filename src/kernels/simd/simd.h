#pragma once

#include <cstdint>

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

// 128-bit vectors as Clang's vector types, so that arithmetic, comparison and `?:` need no wrapper and
// the kernels also build natively. Only what differs between targets is a function.
namespace plateau::simd {

using F32x4 = float __attribute__((vector_size(16)));
using I32x4 = int32_t __attribute__((vector_size(16)));
using U32x4 = uint32_t __attribute__((vector_size(16)));
using I16x8 = int16_t __attribute__((vector_size(16)));
using U16x8 = uint16_t __attribute__((vector_size(16)));
using U8x16 = uint8_t __attribute__((vector_size(16)));

#ifdef __wasm_relaxed_simd__
inline constexpr bool kRelaxed = true;
#else
inline constexpr bool kRelaxed = false;
#endif

// No alignment is needed.
template <typename Vector = F32x4>
[[gnu::always_inline]] inline Vector load(const void* from) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = Vector;
  return *static_cast<const Unaligned*>(from);
}

template <typename Vector>
[[gnu::always_inline]] inline void store(void* to, Vector value) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = Vector;
  *static_cast<Unaligned*>(to) = value;
}

// The first `count` lanes, 1 to 4. The others load as zero.
[[gnu::always_inline]] inline F32x4 loadFirst(const float* from, int count) {
  return F32x4{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

[[gnu::always_inline]] inline void storeFirst(float* to, F32x4 value, int count) {
  to[0] = value[0];
  if (count > 1) to[1] = value[1];
  if (count > 2) to[2] = value[2];
  if (count > 3) to[3] = value[3];
}

[[gnu::always_inline]] inline F32x4 splat(float value) { return F32x4{value, value, value, value}; }

// a * b + c, fused or not as the machine prefers in the relaxed kernels, and never fused otherwise.
[[gnu::always_inline]] inline F32x4 multiplyAdd(F32x4 a, F32x4 b, F32x4 c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
  return a * b + c;
#endif
}

// Makes the compiler produce `value` here, and forget how. It emits nothing. Engines allocate registers
// in the order that they are given, and left alone Clang puts a tile's loads first, so that they spill.
// On a pointer it keeps constant offsets in the loads, where they are free.
template <typename T>
[[gnu::always_inline]] inline void pin([[maybe_unused]] T& value) {
#ifdef __wasm_simd128__
  asm volatile("" : "+r"(value));
#endif
}

// One instruction each. If either is NaN the result is `a`, so pass the data first.
[[gnu::always_inline]] inline F32x4 min(F32x4 a, F32x4 b) { return b < a ? b : a; }
[[gnu::always_inline]] inline F32x4 max(F32x4 a, F32x4 b) { return a < b ? b : a; }

[[gnu::always_inline]] inline float sumLanes(F32x4 value) {
  return (value[0] + value[2]) + (value[1] + value[3]);
}

[[gnu::always_inline]] inline void transpose(F32x4& a, F32x4& b, F32x4& c, F32x4& d) {
  const F32x4 abLow = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const F32x4 abHigh = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const F32x4 cdLow = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const F32x4 cdHigh = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(abLow, cdLow, 0, 1, 4, 5);
  b = __builtin_shufflevector(abLow, cdLow, 2, 3, 6, 7);
  c = __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5);
  d = __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7);
}

}  // namespace plateau::simd
