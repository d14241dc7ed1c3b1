#pragma once

#include <cstdint>

#include "ops/framework/operator.h"

namespace plateau {

// The weights of a mixture of experts that are not float32: [experts, columns, depth] of 16-bit floats, or of
// unsigned codes of `bits` bits packed along the depth. They stay so in the heap, and a few columns at a time
// are made float32.
class ExpertWeights {
 public:
  // The scales are [experts, columns], or [experts, columns, blocks]. The zero points are packed like the
  // codes, along the scales' last axis, and default to the middle code.
  enum Input : uint8_t { kWeights = 1, kScales = 4, kZeros = 5 };

  explicit ExpertWeights(Setup& setup);

  // Checks the shapes.
  void prepare(const Prepare& call, int64_t depth);
  // Writes [count, depth] floats.
  void expand(const Compute& call, int expert, int firstColumn, int count, float* to) const;

 private:
  int bits_;  // 0 for floats.
  int depth_ = 0;
  int blocks_ = 1;
};

}  // namespace plateau
