#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "core/error.h"
#include "memory/heap.h"
#include "memory/poison.h"
#include "memory/pool.h"
#include "memory/run_region.h"

namespace plateau {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

struct TestHeap {
  explicit TestHeap(size_t bytes) : memory(bytes), heap(memory.data(), bytes) {}

  std::vector<std::byte> memory;
  Heap heap;
};

bool isFilled(const std::byte* from, size_t bytes, std::byte mark) {
  return std::all_of(from, from + bytes, [&](std::byte value) { return value == mark; });
}

// Allocates and frees at random, checks that chunks keep their contents, and returns where each lay.
std::vector<ptrdiff_t> churn(TestHeap& test) {
  struct Held {
    std::byte* data;
    size_t bytes;
    std::byte mark;
  };
  std::minstd_rand random(7);
  std::vector<Held> held;
  std::vector<ptrdiff_t> offsets;
  for (int turn = 0; turn < 20'000 || !held.empty(); ++turn) {
    if (turn < 20'000 && held.size() < 100 && (held.empty() || random() % 2 == 0)) {
      const size_t bytes = random() % (size_t{1} << (random() % 14));
      auto* data = static_cast<std::byte*>(test.heap.allocate(bytes));
      REQUIRE(data != nullptr);
      REQUIRE(reinterpret_cast<uintptr_t>(data) % Heap::kAlignment == 0);
      held.push_back({data, bytes, static_cast<std::byte>(turn)});
      std::fill_n(data, bytes, held.back().mark);
      offsets.push_back(data - held.front().data);
    } else {
      std::swap(held[random() % held.size()], held.back());
      REQUIRE(isFilled(held.back().data, held.back().bytes, held.back().mark));
      test.heap.release(held.back().data);
      held.pop_back();
    }
  }
  return offsets;
}

TEST_CASE("the heap is as it was once every chunk is released") {
  TestHeap test(kMiB);
  const uint64_t used = test.heap.usedBytes();
  const uint64_t largest = test.heap.largestFreeBytes();
  churn(test);
  CHECK(test.heap.usedBytes() == used);
  CHECK(test.heap.largestFreeBytes() == largest);
  CHECK(test.heap.peakBytes() > used);
}

TEST_CASE("chunks lie alike in heaps of any size") {
  TestHeap small(kMiB);
  TestHeap large(8 * kMiB);
  CHECK(churn(small) == churn(large));
}

TEST_CASE("the span can be as large as largestFreeBytes, and is no allocation") {
  TestHeap test(kMiB);
  const Allocation chunk(test.heap, 1000);
  const uint64_t largest = test.heap.largestFreeBytes();
  CHECK_FALSE(test.heap.growSpan(largest + 1024));
  REQUIRE(test.heap.growSpan(100));
  const std::byte* top = test.heap.spanTop();
  REQUIRE(test.heap.growSpan(largest));
  CHECK(test.heap.spanTop() == top);
  CHECK(top - largest >= chunk.data() + 1000);
  test.heap.releaseSpan();
  CHECK(test.heap.largestFreeBytes() == largest);
  CHECK(test.heap.allocations() == 1);
}

TEST_CASE("a chunk that does not fit names a heap in which it does") {
  TestHeap small(kMiB);
  const Allocation first(small.heap, kMiB / 2);
  uint64_t neededBytes = 0;
  try {
    const Allocation second(small.heap, kMiB);
  } catch (const Error& error) {
    neededBytes = error.neededBytes;
  }
  REQUIRE(neededBytes > kMiB);
  TestHeap large(neededBytes);
  const Allocation again(large.heap, kMiB / 2);
  CHECK_NOTHROW(Allocation(large.heap, kMiB));
  CHECK(small.heap.allocate(UINT64_MAX) == nullptr);
}

TEST_CASE("movable allocations keep their bytes, and need only their sum") {
  struct Held {
    MovableAllocation allocation;
    std::byte* data = nullptr;
    size_t bytes = 0;
  };
  TestHeap test(kMiB);
  const uint64_t budget = test.heap.largestFreeBytes();
  std::minstd_rand random(5);
  std::vector<Held> all(12);
  uint64_t taken = 0;
  int moves = 0;
  for (int turn = 0; turn < 2000; ++turn) {
    Held& held = all[random() % all.size()];
    if (held.data != nullptr) {
      REQUIRE(isFilled(held.data, held.bytes, static_cast<std::byte>(held.bytes)));
      taken -= Allocation::footprint(held.bytes);
      held = {};
    }
    const size_t bytes = random() % (kMiB / 4);
    if (taken + Allocation::footprint(bytes) > budget) continue;
    const End end = random() % 2 == 0 ? End::Low : End::High;
    held.allocation = MovableAllocation(test.heap, bytes, end, [&](MovableAllocation::Move move) {
      move.update(held.data);
      ++moves;
    });
    held.data = held.allocation.data();
    held.bytes = bytes;
    std::fill_n(held.data, bytes, static_cast<std::byte>(bytes));
    taken += Allocation::footprint(bytes);
  }
  CHECK(moves > 100);
}

TEST_CASE("a pool reaches as far from either end, in any heap, and is freed with its last allocation") {
  const auto reach = [](size_t heapBytes, End anchor) {
    TestHeap test(heapBytes);
    const uint64_t largest = test.heap.largestFreeBytes();
    PoolScope pool(test.heap, {.anchor = anchor});
    void* kept = test.heap.allocate(1000);
    churn(test);
    const PoolScope::Figures figures = pool.close();
    CHECK(test.heap.largestFreeBytes() < largest);
    CHECK(test.heap.largestFreeBytes() + figures.keptBytes >= largest);
    test.heap.release(kept);
    CHECK(test.heap.largestFreeBytes() == largest);
    return figures.reachedBytes;
  };
  CHECK(reach(kMiB, End::Low) == reach(8 * kMiB, End::High));
}

TEST_CASE("a run needs only the sum of its live buffers, and compacting keeps their contents") {
  constexpr size_t kMostLive = 12;
  constexpr size_t kLargest = 4096;
  TestHeap test(kMiB);
  const uint64_t budget = 6 * kLargest;
  const Allocation filler(test.heap, test.heap.largestFreeBytes() - budget - 128);
  const uint64_t used = test.heap.usedBytes();
  RunRegion region(kMostLive, test.heap);
  std::minstd_rand random(3);
  std::vector<std::pair<RunRegion::Buffer*, size_t>> live;
  int compactions = 0;
  for (int turn = 0; turn < 5000 || !live.empty(); ++turn) {
    const size_t bytes = 1 + random() % kLargest;
    if (turn >= 5000 || live.size() == kMostLive ||
        region.liveBytes() + RunRegion::rounded(bytes + kRedZoneBytes) > budget) {
      std::swap(live[random() % live.size()], live.back());
      const auto [buffer, size] = live.back();
      REQUIRE(isFilled(buffer->data, size, static_cast<std::byte>(size)));
      region.release(buffer);
      live.pop_back();
      continue;
    }
    RunRegion::Buffer* buffer = region.allocate(bytes);
    if (buffer == nullptr) {
      region.compact();
      ++compactions;
      buffer = region.allocate(bytes);
    }
    REQUIRE(buffer != nullptr);
    std::fill_n(buffer->data, bytes, static_cast<std::byte>(bytes));
    live.emplace_back(buffer, bytes);
  }
  region.finish();
  CHECK(compactions > 0);
  CHECK(region.peakBytes() <= budget);
  CHECK(test.heap.usedBytes() == used);
}

}  // namespace
}  // namespace plateau
