#pragma once

#include <cstdint>

#include "core/shape.h"

// For processors that multiply bytes in pairs, into 16 bits. Widening each pair's sum would double the
// multiplications, so these tiles add a stretch of steps in 16 bits first.
//
// Such sums wrap. But with a centre taken from A's codes, a stretch's true sum is at most the codes' total
// distance from it, times the largest weight. Stretches are as long as keeps that within 16 bits.
namespace plateau::kernels::short_sums {

// A stretch has 4, 8, 16 or 32 steps.
inline constexpr int kLeastSteps = 4;
inline constexpr int kLengths = 4;

// For each length of stretch, the largest total distance that one of a tile's sums meets.
struct Distances {
  uint16_t largest[kLengths];
};

// The tile has whole stretches of the least length, and its codes and the centre are from 0 to 127.
Distances measureTile(const uint8_t* tile, int steps, int centre);

// A panel of B, with what the tiles need to know of it.
class Panel {
 public:
  static constexpr int64_t scratchBytes(int64_t depth) { return (ceilDiv(depth, 4 * kLeastSteps) + 1) * 32; }

  // Writes the sum of each column to `columnSums`.
  Panel(const int8_t* weights, int steps, int centre, int16_t* scratch, int32_t* columnSums);

  // Writes the product of a tile, less its centre, and this panel. False if no stretch is safe.
  bool multiply(const uint8_t* tile, const Distances& distances, int32_t* sums) const;

 private:
  const int8_t* weights_;
  int steps_;
  // The centre times the weights, summed as the tiles do, up to every kLeastSteps steps.
  const int16_t* centreSums_;
  int largestWeight_;
};

}  // namespace plateau::kernels::short_sums
