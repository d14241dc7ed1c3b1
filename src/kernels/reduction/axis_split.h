#pragma once

#include <algorithm>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {

// A dense tensor as [outer, length, inner], for kernels that work along the middle axis. A *line* is
// the `length` elements of one outer and one inner index.
struct AxisSplit {
  int outer = 1;
  int length = 1;
  int inner = 1;
};

// Calls body(outer, firstInner, count) for runs of at most `width` neighbouring lines.
template <typename Body>
void forEachLineGroup(const AxisSplit& split, int width, const Body& body) {
  const int groups = (split.inner - 1) / width + 1;
  parallelItems(split.outer * groups, split.length * std::min(width, split.inner),
                [&](int index, int /*thread*/) {
                  const int first = index % groups * width;
                  body(index / groups, first, std::min(width, split.inner - first));
                });
}

}  // namespace plateau::kernels
