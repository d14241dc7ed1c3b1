#pragma once

#include "kernels/simd/simd.h"

namespace plateau::kernels {

// The weight of a sample at `distance` in cubic convolution with the coefficient `a`.
template <typename T>
T cubicWeight(T distance, T a) {
  const T x = distance < 0 ? -distance : distance;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

// The weights of the four samples around a point that is `fraction` past the second.
inline simd::F32x4 cubicWeights(float fraction, float a) {
  const simd::F32x4 x = __builtin_elementwise_abs(fraction - simd::F32x4{-1, 0, 1, 2});
  const simd::F32x4 near = ((a + 2) * x - (a + 3)) * x * x + 1;
  const simd::F32x4 far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
  return __builtin_shufflevector(near, far, 4, 1, 2, 7);
}

}  // namespace plateau::kernels
