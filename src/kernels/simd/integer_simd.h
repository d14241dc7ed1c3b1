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

// Bit i is set where lane i of a comparison is true.
[[gnu::always_inline]] inline unsigned laneBits(I32x4 mask) {
#ifdef __wasm_simd128__
  return wasm_i32x4_bitmask(mask);
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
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

// The reverse of narrowToBytes.
[[gnu::always_inline]] inline void widenBytes(U8x16 bytes, I32x4 (&quarters)[4]) {
#ifdef __wasm_simd128__
  const auto all = reinterpret_cast<v128_t>(bytes);
  for (int half = 0; half < 2; ++half) {
    v128_t eight = half == 0 ? wasm_u16x8_extend_low_u8x16(all) : wasm_u16x8_extend_high_u8x16(all);
    pin(eight);  // Or else Clang picks the bytes with shuffles.
    quarters[2 * half] = wasm_u32x4_extend_low_u16x8(eight);
    quarters[2 * half + 1] = wasm_u32x4_extend_high_u16x8(eight);
  }
#else
  for (int i = 0; i < 16; ++i) quarters[i / 4][i % 4] = bytes[i];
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
