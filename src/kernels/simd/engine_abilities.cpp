#include "kernels/simd/engine_abilities.h"

#include "kernels/simd/byte_dot.h"

namespace plateau::simd {
namespace {

ByteDot probeByteDot() {
  if (!kRelaxed) return ByteDot::None;
  // Volatile, so that no compiler works out the answer by rules of its own. Every byte of a lane is the same:
  // 127 times 0xFF, -128 times 0xFF, 127 times 0x80 and -127 times 0x80.
  static const volatile U32x4 kFirst{0x7F7F7F7F, 0x80808080, 0x7F7F7F7F, 0x81818181};
  static const volatile U32x4 kSecond{0xFFFFFFFF, 0xFFFFFFFF, 0x80808080, 0x80808080};
  const I32x4 sums = dotBytes(kFirst, kSecond, I32x4{});
  const auto readsAs = [&](int ones, int topBit) {
    return sums[0] == 4 * 127 * ones && sums[1] == 4 * -128 * ones && sums[2] == 4 * 127 * topBit &&
           sums[3] == 4 * -127 * topBit;
  };
  if (readsAs(255, 128)) return ByteDot::Unsigned;
  return readsAs(-1, -128) ? ByteDot::Signed : ByteDot::SevenBits;
}

}  // namespace

ByteDot engineByteDot() {
  static const ByteDot kFound = probeByteDot();
  return kFound;
}

}  // namespace plateau::simd
