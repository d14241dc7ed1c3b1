#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/threads/thread_pool.h"

// For a loop that is short, rare or vectorised by hand, which the compiler would only make larger.
#define PLATEAU_PLAIN_LOOP _Pragma("clang loop vectorize(disable) interleave(disable) unroll(disable)")
// For a loop in which each pass reads its elements before it writes them, and touches no other's.
#define PLATEAU_VECTOR_LOOP _Pragma("clang loop vectorize(assume_safety) interleave(disable)")

namespace plateau::kernels {

// Calls body(item, thread) for every item below `count`, as parallelFor does, but with enough items in a
// task to be worth handing out. `cost` is about the number of elements that one item touches.
template <typename Body>
void parallelItems(int count, int64_t cost, const Body& body) {
  constexpr int64_t kTaskCost = 16384;
  if (count == 0) return;
  const int perTask = static_cast<int>(std::max<int64_t>(kTaskCost / std::max<int64_t>(cost, 1), 1));
  parallelFor((count - 1) / perTask + 1, [&](int task, int thread) {
    const int first = task * perTask;
    const int end = first + std::min(perTask, count - first);
    PLATEAU_PLAIN_LOOP
    for (int item = first; item < end; ++item) body(item, thread);
  });
}

}  // namespace plateau::kernels
