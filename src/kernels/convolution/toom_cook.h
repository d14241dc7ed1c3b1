#pragma once

#include "kernels/simd/vector_math.h"

// Toom-Cook filtering at the eight points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. Eight products give 9 - r
// outputs of a filter with r taps. More points would lose too much to rounding. Each lane is one filter.
namespace plateau::kernels::toom_cook {

using simd::F32x4;
using simd::multiplyAdd;

inline constexpr int kPoints = 8;
inline constexpr int kLeastTaps = 2;
inline constexpr int kMostTaps = 5;

constexpr int outputsFor(int taps) { return kPoints + 1 - taps; }

// Each transformation is an object, so that a loop keeps its constants in registers.

class InputTransform {
 public:
  // Calls write(point, value) for each point.
  template <typename Read, typename Write>
  [[gnu::always_inline]] void operator()(const Read& read, const Write& write) const {
    const F32x4 d2 = read(2);
    const F32x4 d4 = read(4);
    const F32x4 d6 = read(6);
    write(0, multiplyAdd(d4 - d2, outer_, read(0) - d6));
    const Terms even = termsOf(d2, d4, d6);
    const F32x4 d1 = read(1);
    const F32x4 d3 = read(3);
    const F32x4 d5 = read(5);
    write(7, multiplyAdd(d3 - d5, outer_, read(7) - d1));
    const Terms odd = termsOf(d1, d3, d5);
    write(1, even.one + odd.one);
    write(2, even.one - odd.one);
    write(3, even.two + (odd.two + odd.two));
    write(4, even.two - (odd.two + odd.two));
    write(5, (even.half + even.half) + odd.half);
    write(6, (even.half + even.half) - odd.half);
  }

 private:
  // What three inputs, two apart, give to each pair of opposite points.
  struct Terms {
    F32x4 one;
    F32x4 two;
    F32x4 half;
  };

  [[gnu::always_inline]] Terms termsOf(F32x4 a, F32x4 b, F32x4 c) const {
    const F32x4 one = multiplyAdd(b, inner_, a + c);
    const F32x4 shared = multiplyAdd(b, minusThreeQuarters_, one);
    return {one, multiplyAdd(c, three_, shared), multiplyAdd(a, three_, shared)};
  }

  F32x4 outer_ = simd::constant<5.25F>();
  F32x4 inner_ = simd::constant<-4.25F>();
  F32x4 minusThreeQuarters_ = simd::constant<-0.75F>();
  F32x4 three_ = simd::constant<3.0F>();
};

// It also applies each point's constant factor. The value at infinity is the filter's last tap as it is.
class WeightTransform {
 public:
  // Calls write(point, value) for each finite point. read(tap) gives zeros past the filter's end.
  template <typename Read, typename Write>
  [[gnu::always_inline]] void operator()(const Read& read, const Write& write) const {
    const F32x4 g0 = read(0);
    const F32x4 g1 = read(1);
    const F32x4 g2 = read(2);
    const F32x4 g3 = read(3);
    const F32x4 g4 = read(4);
    const auto writePair = [&](int point, F32x4 even, F32x4 odd) {
      write(point, even + odd);
      write(point + 1, even - odd);
    };
    write(0, g0);
    writePair(1, (g0 + g2 + g4) * ofOne_, (g1 + g3) * ofOne_);
    writePair(3, multiplyAdd(multiplyAdd(g4, four_, g2), four_, g0) * ofEvenTwo_,
              multiplyAdd(g3, four_, g1) * ofOddTwo_);
    writePair(5, multiplyAdd(multiplyAdd(g0, four_, g2), four_, g4) * ofEvenHalf_,
              multiplyAdd(g1, four_, g3) * ofOddHalf_);
  }

 private:
  F32x4 four_ = simd::constant<4.0F>();
  F32x4 ofOne_ = simd::constant<-2.0F / 9>();
  F32x4 ofEvenTwo_ = simd::constant<1.0F / 360>();
  F32x4 ofOddTwo_ = simd::constant<1.0F / 180>();
  F32x4 ofEvenHalf_ = simd::constant<1.0F / 45>();
  F32x4 ofOddHalf_ = simd::constant<2.0F / 45>();
};

class OutputTransform {
 public:
  // Output i is the sum of read(point) * point^i.
  template <int kOutputs, typename Read>
  [[gnu::always_inline]] void operator()(const Read& read, F32x4 (&outputs)[kOutputs]) const {
    const F32x4 ones[] = {read(1) + read(2), read(1) - read(2)};
    const F32x4 oddTwo = read(3) - read(4);
    F32x4 twos[] = {read(3) + read(4), oddTwo + oddTwo};
    F32x4 halves[] = {read(5) + read(6), (read(5) - read(6)) * half_};
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      if (i < 2) {
        outputs[i] = ones[i] + twos[i] + halves[i];
        continue;
      }
      outputs[i] = multiplyAdd(halves[i % 2], quarter_, multiplyAdd(twos[i % 2], four_, ones[i % 2]));
      twos[i % 2] *= four_;
      halves[i % 2] *= quarter_;
    }
    outputs[0] += read(0);
    outputs[kOutputs - 1] += read(kPoints - 1);
  }

 private:
  F32x4 four_ = simd::constant<4.0F>();
  F32x4 half_ = simd::constant<0.5F>();
  F32x4 quarter_ = simd::constant<0.25F>();
};

}  // namespace plateau::kernels::toom_cook
