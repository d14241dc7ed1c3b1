#pragma once

#include "kernels/products/gemm_strip.h"

namespace plateau::kernels {

inline constexpr int kPanelVectors = kPanelWidth / 4;

// The sums of some rows by some panels, which stay in registers along the depth.
template <int kRows, int kPanels>
struct RegisterTile {
  static constexpr int kVectors = kPanels * kPanelVectors;

  // Calls visit(sum, row, column) for each vector.
  template <typename Visit>
  [[gnu::always_inline]] void forEach(Visit visit) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) visit(sums[row][v], row, 4 * v);
    }
  }

  // Adds the products of `steps` elements of each row in `a` and steps of each panel in `b`. It moves the
  // pointers.
  [[gnu::always_inline]] void add(const float* (&a)[kRows], const float* (&b)[kPanels], int steps) {
    // The exit after every step also stops older versions of V8 from putting the loads of all four
    // before the first multiplication, which halves their speed.
#pragma nounroll
    for (int left = steps; left > 0; left -= 4) {
      addStep(a, b, 0);
      if (left == 1) break;
      addStep(a, b, 1);
      if (left == 2) break;
      addStep(a, b, 2);
      if (left == 3) break;
      addStep(a, b, 3);
#pragma unroll
      for (const float*& row : a) simd::pin(row += 4);
#pragma unroll
      for (const float*& panel : b) simd::pin(panel += 4 * kPanelWidth);
    }
  }

  simd::F32x4 sums[kRows][kVectors];

 private:
  [[gnu::always_inline]] void addStep(const float* (&a)[kRows], const float* (&b)[kPanels], int step) {
    simd::F32x4 weights[kVectors];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const simd::F32x4 value = simd::splat(a[row][step]);
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        if (row == 0)
          weights[v] = simd::load(b[v / kPanelVectors] + step * kPanelWidth + v % kPanelVectors * 4);
        sums[row][v] = simd::multiplyAdd(value, weights[v], sums[row][v]);
        simd::pin(sums[row][v]);
      }
    }
  }
};

}  // namespace plateau::kernels
