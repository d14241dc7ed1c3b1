#pragma once

#include <cstdint>

namespace plateau {

// Sets where the sources that a model does not seed start from. The host calls it once.
void seedRandomSources(uint64_t entropy);

// SplitMix64. It goes on from run to run, so a seed fixes a session's whole series of runs.
class RandomSource {
 public:
  // Unlike any other source.
  RandomSource();
  explicit RandomSource(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double normal();

 private:
  uint64_t state_;
};

}  // namespace plateau
