#include "kernels/reduction/find_extremes.h"

#include <bit>

#include "kernels/reduction/lines.h"

namespace plateau::kernels {
namespace {

// Four neighbouring lines at once, one in each lane. `step` leads from one element of a line to the next.
simd::I32x4 stepsToExtremes(const float* first, int length, int step, bool largest) {
  const simd::F32x4 sign = simd::splat(largest ? 1 : -1);
  simd::F32x4 best = simd::load(first) * sign;
  simd::I32x4 steps{};
  PLATEAU_PLAIN_LOOP
  for (int i = 1; i < length; ++i) {
    const simd::F32x4 x = simd::load(first + i * step) * sign;
    steps = x > best ? simd::I32x4{i, i, i, i} : steps;
    best = simd::max(best, x);
  }
  return steps;
}

// Finds the extreme and then its position, as neither loop has a branch that is hard to predict. The row has
// at least eight elements. As in every search here, a NaN counts only where the search starts.
int extremeOfRow(const float* row, int length, bool largest, bool last) {
  const int start = last ? length - 1 : 0;
  if (std::isnan(row[start])) return start;
  const simd::F32x4 sign = simd::splat(largest ? 1 : -1);
  simd::F32x4 even = row[start] * sign;
  simd::F32x4 odd = even;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < length; i += 8) {
    const float* eight = row + std::min(i, length - 8);
    even = simd::max(even, simd::load(eight) * sign);
    odd = simd::max(odd, simd::load(eight + 4) * sign);
  }
  even = simd::max(even, odd);
  even = simd::max(even, __builtin_shufflevector(even, even, 2, 3, 0, 1));
  const simd::F32x4 best = simd::max(even, __builtin_shufflevector(even, even, 1, 0, 3, 2)) * sign;
  PLATEAU_PLAIN_LOOP
  for (int i = 0;; i += 8) {
    const int first = last ? std::max(length - 8 - i, 0) : std::min(i, length - 8);
    const unsigned found = simd::laneBits(simd::load(row + first) == best) |
                           simd::laneBits(simd::load(row + first + 4) == best) << 4;
    if (found != 0) return first + (last ? std::bit_width(found) - 1 : std::countr_zero(found));
  }
}

// For rows of fewer than eight, such as two classes' scores. Nothing branches on the elements.
void extremesOfShortRows(const float* from, int64_t* to, AxisSplit split, bool largest, bool last) {
  parallelItems(split.outer, split.length, [=](int row, int /*thread*/) {
    const int start = last ? split.length - 1 : 0;
    const int step = last ? -1 : 1;
    const float* first = from + row * split.length + start;
    const simd::F32x4 sign = simd::splat(largest ? 1 : -1);
    simd::F32x4 best = *first * sign;
    int steps = 0;
    PLATEAU_PLAIN_LOOP
    for (int i = 1; i < split.length; ++i) {
      const simd::F32x4 x = first[i * step] * sign;
      steps = std::max<int>(steps, i & (x > best)[0]);
      best = simd::max(best, x);
    }
    to[row] = start + steps * step;
  });
}

}  // namespace

void findExtremes(DataType type, const void* from, int64_t* to, AxisSplit split, bool largest, bool last) {
  if (type == DataType::Float32 && split.inner == 1 && split.length < 8)
    return extremesOfShortRows(static_cast<const float*>(from), to, split, largest, last);
  // The last among equals is the first from the other end.
  const int start = last ? split.length - 1 : 0;
  const int stride = last ? -split.inner : split.inner;
  const auto searchLine = [&](int line, int result) {
    withType(type, [&]<typename T>(T) {
      const T* first = static_cast<const T*>(from) + line + start * split.inner;
      T best = *first;
      int steps = 0;
      forEachElement<Goal::Size>(split.length, [&](int i) {
        const T x = first[i * stride];
        if (largest ? x > best : x < best) [[unlikely]] {
          best = x;
          steps = i;
        }
      });
      to[result] = last ? start - steps : steps;
    });
  };
  forEachStrip(split, [&](int line, int result, int columns) {
    if (type == DataType::Float32 && split.inner == 1) {
      to[result] = extremeOfRow(static_cast<const float*>(from) + line, split.length, largest, last);
      return;
    }
    const int inVectors = type == DataType::Float32 ? columns & ~3 : 0;
    for (int column = 0; column < inVectors; column += 4) {
      const float* first = static_cast<const float*>(from) + line + column + start * split.inner;
      const simd::I32x4 steps = stepsToExtremes(first, split.length, stride, largest);
      for (int lane = 0; lane < 4; ++lane)
        to[result + column + lane] = last ? start - steps[lane] : steps[lane];
    }
    PLATEAU_PLAIN_LOOP
    for (int column = inVectors; column < columns; ++column) searchLine(line + column, result + column);
  });
}

}  // namespace plateau::kernels
