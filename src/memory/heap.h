#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace plateau {

// The general allocator, over one range that never grows. In wasm it is malloc too.
//
// Long-lived chunks fill the range from the bottom. A run borrows the span: one chunk at the top of
// the largest free one, which grows downwards. The free chunk at the top of the range is used only when
// no other fits, so the same calls give the same addresses in any heap that is large enough. That
// is what lets one heap say how large another must be.
class Heap {
 public:
  static constexpr size_t kAlignment = 16;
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

  uint64_t heapBytes() const { return heapBytes_; }
  uint64_t usedBytes() const { return heapBytes_ - freeBytes_; }
  uint64_t peakBytes() const { return peakBytes_; }
  void resetPeak() { peakBytes_ = usedBytes(); }
  uint64_t largestFreeBytes() const;
  uint64_t spanBytes() const;
  uint64_t allocations() const { return allocations_; }

  // The size of a heap that holds today's long-lived chunks and `moreBytes` in one piece above them.
  uint64_t sizeToFit(uint64_t moreBytes) const;
  // Throws OutOfMemory with sizeToFit(moreBytes) as the size needed.
  [[noreturn]] void failToFit(uint64_t moreBytes, bool exact) const;

  // The most that was used, and the highest address reached, since the last resetWatermarks.
  struct Watermarks {
    uint64_t usedBytes;
    uint64_t extentBytes;
  };
  Watermarks watermarks() const { return watermarks_; }
  void resetWatermarks();
  // What is used before any session exists. The owner of the heap calls markBaseline once.
  uint64_t baselineBytes() const { return baselineBytes_; }
  void markBaseline() { baselineBytes_ = extentBytes(); }

  // For tests: the nth request from now, for a chunk or for span, finds no room. 0 turns that off.
  void failNthRequest(uint64_t n) { requestsUntilFailure_ = n; }

 private:
  struct Chunk;
  static constexpr int kBins = 128;

  Chunk* topChunk() const;
  Chunk* largestChunk() const;
  Chunk* findChunk(uint32_t units) const;
  uint64_t extentBytes() const;
  void link(Chunk* chunk);
  void unlink(Chunk* chunk);
  void free(Chunk* chunk);
  void notePeak();
  bool failsOnPurpose();

  Chunk* bins_[kBins] = {};
  uint64_t filledBins_[kBins / 64] = {};
  Chunk* sentinel_;
  Chunk* span_ = nullptr;
  uint64_t heapBytes_;
  uint64_t freeBytes_ = 0;
  uint64_t peakBytes_ = 0;
  uint64_t baselineBytes_ = 0;
  uint64_t allocations_ = 0;
  uint64_t requestsUntilFailure_ = 0;
  Watermarks watermarks_{};
};

// Owns one long-lived chunk, aligned to a cache line.
class Allocation {
 public:
  static constexpr size_t kAlignment = 64;
  // The most that a chunk of `bytes` takes from the heap.
  static constexpr uint64_t footprint(uint64_t bytes) { return bytes + 2 * kAlignment; }

  Allocation() = default;
  // Fails with OutOfMemory. The bytes are not cleared.
  Allocation(Heap& heap, uint64_t bytes);
  Allocation(Allocation&& other) noexcept { *this = std::move(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    std::swap(heap_, other.heap_);
    std::swap(chunk_, other.chunk_);
    return *this;
  }
  ~Allocation() {
    if (chunk_ != nullptr) heap_->release(chunk_);
  }

  std::byte* data() const {
    return static_cast<std::byte*>(chunk_) + (-reinterpret_cast<uintptr_t>(chunk_) & (kAlignment - 1));
  }
  // Gives up the chunk, which the caller must pass to Heap::release.
  void* detach() { return std::exchange(chunk_, nullptr); }

 private:
  Heap* heap_ = nullptr;
  void* chunk_ = nullptr;
};

// The heap behind malloc. Only the wasm build has one.
Heap& wasmHeap();

}  // namespace plateau
