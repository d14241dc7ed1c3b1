#pragma once

#include <cstdint>

#include "kernels/simd/integer_simd.h"

// Relaxed SIMD's dot products of bytes, and what their kernels need around them.
//
// A dot product's first operand is signed. Every engine gives the exact result
// while the second is from 0 to 127; what it does beyond that is its ByteDot (engine_abilities.h).
// Without relaxed SIMD they take both operands as signed, and are too slow for a kernel to choose.
namespace plateau::simd {

// The even bytes and the odd bytes of a vector, each widened to 16 bits with its sign.
[[gnu::always_inline]] inline I16x8 evenBytes(U32x4 bytes) {
  using Lanes = uint16_t __attribute__((vector_size(16)));
  return reinterpret_cast<I16x8>(reinterpret_cast<Lanes>(bytes) << 8) >> 8;
}

[[gnu::always_inline]] inline I16x8 oddBytes(U32x4 bytes) { return reinterpret_cast<I16x8>(bytes) >> 8; }

// The low 16 bits of each lane, in both of its halves.
[[gnu::always_inline]] inline I16x8 inBothHalves(U32x4 lanes) {
  return reinterpret_cast<I16x8>((lanes & 0xFFFFU) | lanes << 16);
}

// The first eight bytes or the last eight, each widened to 16 bits.
[[gnu::always_inline]] inline I16x8 widenBytes(U8x16 bytes, int half) {
  return convert<I16x8>(half == 0 ? __builtin_shufflevector(bytes, bytes, 0, 1, 2, 3, 4, 5, 6, 7)
                                  : __builtin_shufflevector(bytes, bytes, 8, 9, 10, 11, 12, 13, 14, 15));
}

// Eight numbers from 0 to 255, in both halves.
[[gnu::always_inline]] inline U8x16 narrowToBytes(I32x4 a, I32x4 b) { return narrowToBytes(a, b, a, b); }

[[gnu::always_inline]] inline uint64_t firstEight(U8x16 bytes) {
  using Halves = uint64_t __attribute__((vector_size(16)));
  return reinterpret_cast<Halves>(bytes)[0];
}

// Adds to each lane of `sums` the four products of that lane's bytes.
[[gnu::always_inline]] inline I32x4 dotBytes(U32x4 a, U32x4 b, I32x4 sums) {
#ifdef __wasm_relaxed_simd__
  return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(reinterpret_cast<v128_t>(a), reinterpret_cast<v128_t>(b),
                                                sums);
#else
  return sums + dotPairs(evenBytes(a), evenBytes(b)) + dotPairs(oddBytes(a), oddBytes(b));
#endif
}

// Each 16-bit lane is the sum of the two products of its bytes.
[[gnu::always_inline]] inline I16x8 dotBytePairs(U32x4 a, U32x4 b) {
#ifdef __wasm_relaxed_simd__
  return reinterpret_cast<I16x8>(
      wasm_i16x8_relaxed_dot_i8x16_i7x16(reinterpret_cast<v128_t>(a), reinterpret_cast<v128_t>(b)));
#else
  return evenBytes(a) * evenBytes(b) + oddBytes(a) * oddBytes(b);
#endif
}

// Lane i is a[2i] + a[2i + 1].
[[gnu::always_inline]] inline I32x4 addPairs(I16x8 a) {
#ifdef __wasm_simd128__
  return wasm_i32x4_extadd_pairwise_i16x8(reinterpret_cast<v128_t>(a));
#else
  return dotPairs(a, I16x8{} + 1);
#endif
}

// Each lane is the sum of its four bytes.
[[gnu::always_inline]] inline U32x4 addQuads(U8x16 bytes) {
#ifdef __wasm_simd128__
  return reinterpret_cast<U32x4>(
      wasm_i32x4_extadd_pairwise_i16x8(wasm_u16x8_extadd_pairwise_u8x16(reinterpret_cast<v128_t>(bytes))));
#else
  const auto words = reinterpret_cast<U32x4>(bytes);
  return (words & 255) + (words >> 8 & 255) + (words >> 16 & 255) + (words >> 24);
#endif
}

// Bit i is set where the two differ in byte i.
[[gnu::always_inline]] inline uint32_t differingBytes(U8x16 a, U8x16 b) {
#ifdef __wasm_simd128__
  return wasm_i8x16_bitmask(reinterpret_cast<v128_t>(a != b));
#else
  uint32_t bits = 0;
  for (int i = 0; i < 16; ++i) bits |= (a[i] != b[i] ? 1U : 0U) << i;
  return bits;
#endif
}

// Four 16-bit numbers, in both halves.
[[gnu::always_inline]] inline I16x8 loadQuad(const void* from) {
  using Halves = uint64_t __attribute__((vector_size(16)));
  return reinterpret_cast<I16x8>(Halves{} + load<uint64_t>(from));
}

// Four bytes, in every lane.
[[gnu::always_inline]] inline U32x4 loadWord(const void* from) { return U32x4{} + load<uint32_t>(from); }

}  // namespace plateau::simd
