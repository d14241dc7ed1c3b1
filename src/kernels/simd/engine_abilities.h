#pragma once

#include <cstdint>

// What the engine makes of instructions whose results WebAssembly leaves to it.
namespace plateau::simd {

// How the relaxed dot product of bytes treats a second operand whose top bit is set.
enum class ByteDot : uint8_t {
  // These kernels have no relaxed SIMD.
  None = 1,
  // In no way that can be relied on. Such engines add the products in pairs, in 16 bits: x86 without VNNI.
  SevenBits = 2,
  // As 128 to 255, and exactly: x86 with VNNI.
  Unsigned = 4,
  // As -128 to -1: arm64, and the newest x86. It is exact unless two neighbouring products are both
  // -128 * -128. V8 on arm64 gets that sum right only once it has optimised a function, so no probe can tell.
  Signed = 8,
};

// A set of them.
constexpr ByteDot operator|(ByteDot a, ByteDot b) {
  return static_cast<ByteDot>(static_cast<int>(a) | static_cast<int>(b));
}
constexpr bool contains(ByteDot set, ByteDot dot) {
  return (static_cast<int>(set) & static_cast<int>(dot)) != 0;
}
inline constexpr ByteDot kAnyByteDot =
    ByteDot::None | ByteDot::SevenBits | ByteDot::Unsigned | ByteDot::Signed;

// Tries the instruction the first time. Only on the calling thread.
ByteDot engineByteDot();

}  // namespace plateau::simd
