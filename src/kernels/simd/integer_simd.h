#pragma once

#include <cstdint>

#include "kernels/simd/simd.h"

// What the quantised kernels need beyond vector arithmetic. All of it is exact on every machine.
namespace plateau::simd {

template <typename To, typename From>
[[gnu::always_inline]] inline To convert(From value) {
  return __builtin_convertvector(value, To);
}

// Where Clang can tell that no lane is negative it picks the unsigned conversion, which takes eight
// instructions on x86 instead of one.
[[gnu::always_inline]] inline F32x4 toFloats(I32x4 value) {
  pin(value);
  return convert<F32x4>(value);
}

// Eight bytes, each widened to 16 bits.
[[gnu::always_inline]] inline I16x8 loadSignedBytes(const void* from) {
#ifdef __wasm_simd128__
  return reinterpret_cast<I16x8>(wasm_i16x8_load8x8(from));
#else
  return convert<I16x8>(load<int8_t __attribute__((vector_size(8)))>(from));
#endif
}

[[gnu::always_inline]] inline I16x8 loadUnsignedBytes(const void* from) {
#ifdef __wasm_simd128__
  return reinterpret_cast<I16x8>(wasm_u16x8_load8x8(from));
#else
  return convert<I16x8>(load<uint8_t __attribute__((vector_size(8)))>(from));
#endif
}

// Two 16-bit numbers, in every 32-bit lane.
[[gnu::always_inline]] inline I16x8 loadPair(const int16_t* from) {
  const auto pair = load<int32_t>(from);
  return reinterpret_cast<I16x8>(I32x4{pair, pair, pair, pair});
}

[[gnu::always_inline]] inline I32x4 lowHalf(I16x8 value) {
  return convert<I32x4>(__builtin_shufflevector(value, value, 0, 1, 2, 3));
}

[[gnu::always_inline]] inline I32x4 highHalf(I16x8 value) {
  return convert<I32x4>(__builtin_shufflevector(value, value, 4, 5, 6, 7));
}

// Lane i is a[2i] * b[2i] + a[2i + 1] * b[2i + 1].
[[gnu::always_inline]] inline I32x4 dotPairs(I16x8 a, I16x8 b) {
#ifdef __wasm_simd128__
  return __builtin_wasm_dot_s_i32x4_i16x8(a, b);
#else
  const I32x4 low = lowHalf(a) * lowHalf(b);
  const I32x4 high = highHalf(a) * highHalf(b);
  return __builtin_shufflevector(low, high, 0, 2, 4, 6) + __builtin_shufflevector(low, high, 1, 3, 5, 7);
#endif
}

// Sixteen numbers from 0 to 255.
[[gnu::always_inline]] inline U8x16 narrowToBytes(I32x4 a, I32x4 b, I32x4 c, I32x4 d) {
#ifdef __wasm_simd128__
  return reinterpret_cast<U8x16>(
      wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(a, b), wasm_i16x8_narrow_i32x4(c, d)));
#else
  U8x16 bytes;
  for (int i = 0; i < 16; ++i)
    bytes[i] = static_cast<uint8_t>((i < 4 ? a : i < 8 ? b : i < 12 ? c : d)[i % 4]);
  return bytes;
#endif
}

}  // namespace plateau::simd
