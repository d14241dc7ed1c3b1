#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "memory/chunks.h"

namespace plateau {

struct Pool;

// The only allocator, over one range that never grows. In wasm it is malloc too.
//
//   | small pool | pools | movable ->     free     <- span <- movable | pools |
//                        |<-------------- the middle -------------->|
//
// A program is many small objects that point to each other, so it cannot move. Each has a pool of its own
// (memory/pool.h) at one end of the heap, and leaves one whole gap when it is freed. Weights and streams'
// state are movable: they slide together, so that the free memory between the pools is in one piece. A run
// borrows the span, which starts at the top of the largest free chunk and grows downwards.
class Heap {
 public:
  static constexpr size_t kAlignment = Chunk::kUnitBytes;
  // A vector load may run this far past the end of any chunk without leaving the range.
  static constexpr size_t kGuardBytes = 64;

  // `bytesBelow` counts memory before the range (static data and the stack) as used.
  Heap(std::byte* begin, uint64_t bytes, uint64_t bytesBelow = 0);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  // Null when there is no room.
  void* allocate(uint64_t bytes);
  void release(void* pointer);
  static size_t usableBytes(const void* pointer);

  // Makes the span hold at least `bytes` below spanTop(), claiming it if need be. False if it cannot.
  bool growSpan(uint64_t bytes);
  // Gives back all but the top `bytes`.
  void shrinkSpan(uint64_t bytes);
  void releaseSpan();
  // Fixed from the first growSpan until releaseSpan.
  std::byte* spanTop() const;
  // Sets the span aside, still in use, and takes up another or none. A load that waits for the network
  // keeps its span so, while other sessions run.
  Chunk* exchangeSpan(Chunk* other) { return std::exchange(span_, other); }

  // While one of these exists, nothing moves. A run holds one, since it has pointers into the weights.
  class Freeze {
   public:
    explicit Freeze(Heap& heap) : heap_(heap) { ++heap_.freezes_; }
    Freeze(const Freeze&) = delete;
    Freeze& operator=(const Freeze&) = delete;
    ~Freeze() { --heap_.freezes_; }

   private:
    Heap& heap_;
  };
  // Slides the movable allocations away from the largest free chunk, which takes in the gaps between them.
  void closeGaps();
  // Before a run: closes the gaps if they are a large share of the free memory.
  void tidy() {
    if (mayHaveGaps_) closeLargeGaps();
  }
  // Slides the movable allocations away from the end that the next program will take. False if some are in
  // the way and the heap is frozen.
  bool makeRoomForProgram();
  // The end of the largest free chunk from which the next program's pool should grow.
  End endForProgram() const;

  uint64_t heapBytes() const { return heapBytes_; }
  uint64_t usedBytes() const { return heapBytes_ - chunks_.freeBytes() - freeInPools_; }
  uint64_t peakBytes() const { return peakBytes_; }
  void resetPeak() { peakBytes_ = usedBytes(); }
  uint64_t largestFreeBytes() const;
  uint64_t spanBytes() const { return span_ != nullptr ? span_->bytes() : 0; }
  uint64_t allocations() const { return allocations_; }
  // What is taken before any session exists. The owner of the heap calls markBaseline once.
  uint64_t baselineBytes() const { return baselineBytes_; }
  void markBaseline() { baselineBytes_ = takenBytes(); }

  // The size of a heap that holds all that this one does, but for the span, and `moreBytes` in one piece.
  uint64_t sizeToFit(uint64_t moreBytes) const;
  // Throws OutOfMemory with sizeToFit(moreBytes) as the size needed.
  [[noreturn]] void failToFit(uint64_t moreBytes, bool exact) const;
  // The same, for work that needs a heap of `heapBytes` when it has one to itself.
  [[noreturn]] void failToAdd(uint64_t heapBytes, bool exact) const;

  // For tests: the nth request from now, for a chunk or for span, finds no room. 0 turns that off.
  void failNthRequest(uint64_t n) { requestsUntilFailure_ = n; }

 private:
  friend class Allocation;
  friend class MovableAllocation;
  friend class PoolScope;
  friend class PoolPreference;

  // The chunks from `first` up to but not including `end`.
  struct Middle {
    Chunk* first;
    Chunk* end;
    bool contains(const Chunk* chunk) const { return first <= chunk && chunk < end; }
  };

  Middle middle() const;
  // All but the free memory of the middle and the span: what a larger heap would also have to hold.
  uint64_t takenBytes() const;
  [[noreturn]] void failToHave(uint64_t heapBytes, bool exact) const;
  bool failsOnPurpose();
  void notePeak();

  Chunk* allocateLarge(uint64_t bytes, End end, bool closesGapsFirst);
  void releaseLarge(Chunk* chunk);
  void closeLargeGaps();
  void slideDown(const Chunk* limit);
  void slideUp(const Chunk* limit);
  Chunk* exchange(Chunk* gap, Chunk* movable);

  // These are in pool.cpp.
  Pool* openPool(Chunk* chunk, End anchor);
  void closePool(Pool* pool, uint64_t spareBytes);
  Pool* poolOf(const void* pointer) const;
  void* allocateIn(Pool* pool, uint64_t bytes);
  void releaseIn(Pool* pool, Chunk* chunk);
  void releaseIfUnused(Pool* pool);

  Chunks chunks_;
  Chunk* span_ = nullptr;
  // A list, newest first.
  Pool* pools_ = nullptr;
  // For the small allocations that belong to no other pool.
  Pool* smallPool_ = nullptr;
  // Where `allocate` looks first, and whether it may look elsewhere when that is full.
  Pool* preferredPool_ = nullptr;
  bool mayOverflow_ = true;
  uint64_t overflowBytes_ = 0;
  uint64_t freeInPools_ = 0;

  int freezes_ = 0;
  bool mayHaveGaps_ = false;
  // Gaps had to be closed while the heap was frozen.
  bool mustCloseGaps_ = false;

  uint64_t heapBytes_;
  uint64_t peakBytes_ = 0;
  uint64_t baselineBytes_ = 0;
  uint64_t allocations_ = 0;
  uint64_t requestsUntilFailure_ = 0;
};

// Owns one chunk that never moves, aligned to a cache line.
class Allocation {
 public:
  static constexpr size_t kAlignment = 64;
  // The most that an allocation of `bytes`, movable or not, takes from the heap.
  static constexpr uint64_t footprint(uint64_t bytes) { return bytes + 2 * kAlignment; }

  Allocation() = default;
  // Fails with OutOfMemory. The bytes are not cleared.
  Allocation(Heap& heap, uint64_t bytes);
  Allocation(Allocation&& other) noexcept { *this = std::move(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    std::swap(heap_, other.heap_);
    std::swap(payload_, other.payload_);
    return *this;
  }
  ~Allocation() {
    if (payload_ != nullptr) heap_->release(payload_);
  }

  std::byte* data() const { return payload_ + (-reinterpret_cast<uintptr_t>(payload_) & (kAlignment - 1)); }
  // Gives up the chunk, which the caller must pass to Heap::release.
  void* detach() { return std::exchange(payload_, nullptr); }

 private:
  Heap* heap_ = nullptr;
  std::byte* payload_ = nullptr;
};

// Owns one chunk, aligned to a cache line, that the heap may move whenever it is not frozen.
class MovableAllocation {
 public:
  struct Move {
    uintptr_t from;
    uintptr_t to;
    // Points `pointer` to the new place of its byte. Null stays null.
    void update(std::byte*& pointer) const {
      if (pointer != nullptr)
        pointer = reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(pointer) - from + to);
    }
  };

  MovableAllocation() = default;
  // Takes memory towards `end`, or fails with OutOfMemory. The bytes are not cleared. After each move,
  // `onMove` must update every pointer into them, and must not allocate.
  MovableAllocation(Heap& heap, uint64_t bytes, End end, std::function<void(Move)> onMove);
  MovableAllocation(MovableAllocation&& other) noexcept { *this = std::move(other); }
  MovableAllocation& operator=(MovableAllocation&& other) noexcept;
  ~MovableAllocation() {
    if (chunk_ != nullptr) heap_->releaseLarge(chunk_);
  }

  std::byte* data() const { return chunk_ != nullptr ? dataIn(chunk_) : nullptr; }

 private:
  friend class Heap;

  // A movable chunk's payload starts with the address of its owner.
  static MovableAllocation*& ownerOf(Chunk* chunk) {
    return *reinterpret_cast<MovableAllocation**>(chunk->payload());
  }
  static std::byte* dataIn(Chunk* chunk) {
    std::byte* payload = chunk->payload();
    return payload + (Allocation::kAlignment - reinterpret_cast<uintptr_t>(payload) % Allocation::kAlignment);
  }

  Heap* heap_ = nullptr;
  Chunk* chunk_ = nullptr;
  uint64_t bytes_ = 0;
  std::function<void(Move)> onMove_;
};

// The heap behind malloc. Only the wasm build has one.
Heap& wasmHeap();

}  // namespace plateau
