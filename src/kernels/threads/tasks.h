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

// Calls body(first, end) for even shares of the items below `count`. For work that is fastest in long runs,
// there are only as many as keep the threads busy, and no more than `mostShares`.
template <typename Body>
void parallelShares(int count, int64_t mostShares, const Body& body) {
  constexpr int kSharesPerThread = 4;
  const int wanted = threadCount() == 1 ? 1 : kSharesPerThread * threadCount();
  const auto shares = static_cast<int>(std::min<int64_t>({wanted, count, std::max<int64_t>(mostShares, 1)}));
  parallelFor(shares, [&](int share, int /*thread*/) {
    const auto start = [&](int64_t index) { return static_cast<int>(count * index / shares); };
    body(start(share), start(share + 1));
  });
}

}  // namespace plateau::kernels
