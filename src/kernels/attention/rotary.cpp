#include "kernels/attention/rotary.h"

#include <algorithm>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

template <int kStep>
void turn(const float* cosines, const float* sines, int pairs, int partner, const float* from, float* to) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < pairs; ++i) {
    const float real = from[i * kStep];
    const float imaginary = from[i * kStep + partner];
    to[i * kStep] = real * cosines[i] - imaginary * sines[i];
    to[i * kStep + partner] = real * sines[i] + imaginary * cosines[i];
  }
}

}  // namespace

void rotate(const Rotation& rotation, int position, const float* from, float* to, int depth) {
  const int pairs = rotation.pairs;
  const float* cosines = rotation.cosines + position * pairs;
  const float* sines = rotation.sines + position * pairs;
  rotation.isInterleaved ? turn<2>(cosines, sines, pairs, 1, from, to)
                         : turn<1>(cosines, sines, pairs, pairs, from, to);
  if (to != from) std::copy(from + 2 * pairs, from + depth, to + 2 * pairs);
}

}  // namespace plateau::kernels
