#pragma once

namespace plateau::kernels {

// Rotary position embedding: turns pairs of a head's first 2 * `pairs` elements by the position's angles.
struct Rotation {
  int pairs = 0;
  // A pair is two neighbours. Otherwise it is element i and element i + pairs.
  bool isInterleaved = false;
  // A row of `pairs` for each position.
  const float* cosines = nullptr;
  const float* sines = nullptr;
};

// One head of `depth` elements, on the calling thread. `to` may be `from`.
void rotate(const Rotation& rotation, int position, const float* from, float* to, int depth);

}  // namespace plateau::kernels
