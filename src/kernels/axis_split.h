#pragma once

#include <algorithm>

#include "kernels/thread_pool.h"

namespace plateau::kernels {

// A dense tensor as [outer, length, inner], for kernels that work along the middle axis. A *line* is
// the `length` elements of one outer and one inner index.
struct AxisSplit {
  int outer = 0;
  int length = 0;
  int inner = 1;
};

// Calls body(row) for every row, in tasks that are large enough to be worth a thread.
template <typename Body>
void forEachRow(int rows, int elementsPerRow, const Body& body) {
  constexpr int kElementsPerTask = 4096;
  const int step = std::max(1, kElementsPerTask / std::max(1, elementsPerRow));
  parallelFor(rows / step + (rows % step != 0 ? 1 : 0), [&](int task, int /*thread*/) {
    const int first = task * step;
    const int end = first + std::min(step, rows - first);
    for (int row = first; row < end; ++row) body(row);
  });
}

// Calls body(outer, firstInner, count) for runs of at most `width` neighbouring lines.
template <typename Body>
void forEachLineGroup(const AxisSplit& split, int width, const Body& body) {
  const int groups = (split.inner - 1) / width + 1;
  forEachRow(split.outer * groups, split.length * std::min(width, split.inner), [&](int index) {
    const int first = index % groups * width;
    body(index / groups, first, std::min(width, split.inner - first));
  });
}

}  // namespace plateau::kernels
