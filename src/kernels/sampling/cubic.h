#pragma once

namespace plateau::kernels {

// The weight of a sample at `distance` in cubic convolution with the coefficient `a`.
template <typename T>
T cubicWeight(T distance, T a) {
  const T x = distance < 0 ? -distance : distance;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

}  // namespace plateau::kernels
