#include "kernels/normalization/softmax.h"

#include <cmath>

#include "kernels/simd/side_by_side.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// The sum of exp(x - largest), with the terms that are exactly 1 kept apart. Added to them, small terms
// would be rounded away, and a confident prediction's log-probability would come out as 0.
struct PowerSum {
  F32x4 ones{};
  F32x4 others{};

  void add(F32x4 shifted) {
    const auto isLargest = shifted == 0;
    ones += isLargest ? simd::splat(1) : F32x4{};
    others += isLargest ? F32x4{} : simd::expNoOverflow(shifted);
  }
};

float logOfSum(float ones, float others) { return std::log1p(ones - 1 + others); }

void softmaxOfRow(const float* from, float* to, int count, bool logarithm) {
  const float largest = largestOf(from, count);
  if (!logarithm) {
    const float factor = 1 / exponentiate(from, to, count, largest);
    for (int i = 0; i < count; ++i) to[i] *= factor;
    return;
  }
  // Summing in short runs keeps the rounding error of a long row small.
  constexpr int kRun = 256;
  float ones = 0;
  float others = 0;
  for (int done = 0; done < count;) {
    PowerSum sum;
    for (const int end = done + std::min(kRun, count - done); done < end; done += std::min(4, end - done)) {
      F32x4 values = simd::splat(-INFINITY);
      if (end - done >= 4) values = simd::load(from + done);
      for (int lane = 0; end - done < 4 && lane < end - done; ++lane) values[lane] = from[done + lane];
      sum.add(values - largest);
    }
    ones += simd::sumLanes(sum.ones);
    others += simd::sumLanes(sum.others);
  }
  const float logSum = logOfSum(ones, others);
  for (int i = 0; i < count; ++i) to[i] = from[i] - largest - logSum;
}

// Up to four neighbouring lines, one in each lane.
void softmaxOfLines(const float* from, float* to, const AxisSplit& split, int lanes, bool logarithm) {
  const auto read = [&](const float* line, int i) {
    return lanes == 4 ? simd::load(line + i * split.inner) : simd::loadFirst(line + i * split.inner, lanes);
  };
  const auto write = [&](int i, F32x4 value) {
    lanes == 4 ? simd::store(to + i * split.inner, value)
               : simd::storeFirst(to + i * split.inner, value, lanes);
  };
  F32x4 largest = simd::splat(-INFINITY);
  for (int i = 0; i < split.length; ++i) largest = simd::max(largest, read(from, i));
  if (logarithm) {
    PowerSum sum;
    for (int i = 0; i < split.length; ++i) sum.add(read(from, i) - largest);
    F32x4 logSum{};
    for (int lane = 0; lane < lanes; ++lane) logSum[lane] = logOfSum(sum.ones[lane], sum.others[lane]);
    for (int i = 0; i < split.length; ++i) write(i, read(from, i) - largest - logSum);
    return;
  }
  F32x4 sum{};
  for (int i = 0; i < split.length; ++i) {
    const F32x4 power = simd::expNoOverflow(read(from, i) - largest);
    sum += power;
    write(i, power);
  }
  const F32x4 factor = 1.0F / sum;
  for (int i = 0; i < split.length; ++i) write(i, read(to, i) * factor);
}

}  // namespace

float largestOf(const float* row, int count) {
  F32x4 even = simd::splat(-INFINITY);
  F32x4 odd = even;
  for (; count >= 8; count -= 8, row += 8) {
    even = simd::max(even, simd::load(row));
    odd = simd::max(odd, simd::load(row + 4));
  }
  even = simd::max(even, odd);
  PLATEAU_PLAIN_LOOP
  for (; count > 0; --count) even = simd::max(even, simd::splat(*row++));
  return std::max({even[0], even[1], even[2], even[3]});
}

float exponentiate(const float* from, float* to, int count, float shift) {
  F32x4 sum{};
  for (; count >= 16; count -= 16, from += 16, to += 16) {
    simd::pin(from);
    simd::pin(to);
    simd::Vectors<4> powers;
    simd::setEach(powers, [&](size_t i) { return simd::load(from + 4 * i) - shift; });
    simd::exponentiateEach(powers);
    for (int i = 0; i < 4; ++i) simd::store(to + 4 * i, powers[i]);
    sum += (powers[0] + powers[1]) + (powers[2] + powers[3]);
  }
  // By the same arithmetic, so that equal values stay equal.
  PLATEAU_PLAIN_LOOP
  for (; count > 0; count -= 4, from += 4, to += 4) {
    const bool isWhole = count >= 4;
    simd::Vectors<1> power{(isWhole ? simd::load(from) : simd::loadFirst(from, count)) - shift};
    simd::exponentiateEach(power);
    isWhole ? simd::store(to, power[0]) : simd::storeFirst(to, power[0], count);
    sum += isWhole ? power[0] : simd::loadFirst(to, count);
  }
  return simd::sumLanes(sum);
}

void softmax(const float* from, float* to, const AxisSplit& split, bool logarithm) {
  forEachLineGroup(split, 4, [&](int outer, int first, int lanes) {
    const int start = outer * split.length * split.inner + first;
    if (split.inner == 1) return softmaxOfRow(from + start, to + start, split.length, logarithm);
    softmaxOfLines(from + start, to + start, split, lanes, logarithm);
  });
}

void softmax(const double* from, double* to, const AxisSplit& split, bool logarithm) {
  forEachLineGroup(split, 1, [&](int outer, int inner, int /*count*/) {
    const auto at = [&](int i) { return (outer * split.length + i) * split.inner + inner; };
    double largest = -INFINITY;
    for (int i = 0; i < split.length; ++i) largest = std::max(largest, from[at(i)]);
    double ones = 0;
    double others = 0;
    for (int i = 0; i < split.length; ++i)
      (from[at(i)] == largest ? ones : others) += std::exp(from[at(i)] - largest);
    const double sum = ones + others;
    const double logSum = std::log1p(ones - 1 + others);
    for (int i = 0; i < split.length; ++i) {
      const double shifted = from[at(i)] - largest;
      to[at(i)] = logarithm ? shifted - logSum : std::exp(shifted) / sum;
    }
  });
}

}  // namespace plateau::kernels
