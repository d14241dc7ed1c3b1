#pragma once

#include <cstdint>
#include <utility>

#include "memory/chunks.h"
#include "memory/heap.h"

namespace plateau {

// One chunk of the heap, divided again for small allocations. It fills from one end, its anchor, where this
// record lies. It is freed with its last allocation.
struct Pool {
  Chunks chunks;
  Chunk* chunk;
  End anchor;
  // Which side of the heap's middle it is on.
  End side;
  Pool* next;
  bool isOpen = true;
  bool isForRun = false;
  uint64_t allocations = 0;
  // The most of the heap that it has needed.
  uint64_t reachedBytes = 0;
};

// While this is open, all that `Heap::allocate` gives comes from a new pool. The same calls fill a pool in
// the same way whatever else the heap holds, so reachedBytes is just what they need in any other heap.
//
// The pool holds a whole free chunk until it is closed, so take no span or Allocation meanwhile.
class PoolScope {
 public:
  struct Options {
    End anchor = End::Low;
    // If it is known how far the pool will reach, it can take a gap that another pool has left.
    uint64_t expectedBytes = 0;
    // Lets allocations go elsewhere when the pool is full. Each then adds its size to reachedBytes.
    bool mayOverflow = false;
    // The pool is a run's own, like its span, and ends with it: what it gives is not the general allocator's.
    bool isForRun = false;
  };

  PoolScope(Heap& heap, Options options);
  PoolScope(const PoolScope&) = delete;
  PoolScope& operator=(const PoolScope&) = delete;
  ~PoolScope() { close(); }

  struct Figures {
    // The most of the heap that it needed at once, and what it keeps now.
    uint64_t reachedBytes = 0;
    uint64_t keptBytes = 0;
    End side = End::Low;
  };
  // Gives the heap back the pool's unused end, less `spareBytes` for later use through a PoolPreference.
  Figures close(uint64_t spareBytes = 0);

  // Whether a pool that reaches so far would fit a gap that lies further out than the pool of `object`.
  static bool hasBetterPlace(const Heap& heap, const void* object, uint64_t reachedBytes);

 private:
  static Chunk* gapFor(const Heap& heap, uint64_t bytes);

  Heap* heap_;
  Pool* pool_ = nullptr;
};

// While this exists, `Heap::allocate` first tries the pool that holds `object`.
class PoolPreference {
 public:
  PoolPreference(Heap& heap, const void* object)
      : heap_(heap), before_(std::exchange(heap.preferredPool_, heap.poolOf(object))) {}
  PoolPreference(const PoolPreference&) = delete;
  PoolPreference& operator=(const PoolPreference&) = delete;
  ~PoolPreference() { heap_.preferredPool_ = before_; }

 private:
  Heap& heap_;
  Pool* before_;
};

}  // namespace plateau
