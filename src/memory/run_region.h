#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "memory/heap.h"
#include "memory/poison.h"

namespace plateau {

// The buffers of one run, placed downwards from the top of the heap's span. When no gap fits a buffer,
// the owner compacts the others, so a run needs only the largest sum of buffers that are live at once.
// A dry run keeps the same accounts with buffers that have no memory behind them.
//
// Nothing here allocates after construction.
class RunRegion {
 public:
  static constexpr uint64_t kAlignment = 64;
  // A small run takes this much span at once, rather than buffer by buffer.
  static constexpr uint64_t kLeastSpan = 4096;

  struct Buffer {
    uint64_t bytes = 0;
    int references = 0;
    // Null if there is no memory behind it.
    std::byte* data = nullptr;
    // How far the last compact moved it up.
    size_t shift = 0;
    Buffer* above = nullptr;
    Buffer* below = nullptr;  // Also links the buffers that are not in use.
  };

  // Over the heap's span, or over a fixed range that is aligned to kAlignment.
  RunRegion(int mostBuffers, Heap& heap);
  RunRegion(int mostBuffers, std::span<std::byte> fixed);
  RunRegion(const RunRegion&) = delete;
  RunRegion& operator=(const RunRegion&) = delete;
  ~RunRegion() { finish(); }

  static uint64_t rounded(uint64_t bytes) {
    return (bytes + kAlignment - (bytes != 0 ? 1 : 0)) & ~(kAlignment - 1);
  }

  // The size of a buffer for so many bytes.
  static uint64_t sizeFor(uint64_t bytes) { return rounded(bytes + kRedZoneBytes); }

  // A buffer with one reference, or null if no gap fits it and the span cannot grow.
  Buffer* allocate(uint64_t bytes);
  Buffer* account(uint64_t bytes);
  void release(Buffer* buffer) {
    if (buffer != nullptr && --buffer->references == 0) free(buffer);
  }
  // For an empty region: takes on the accounts of another of as many buffers, without their memory.
  void mirror(const RunRegion& other);
  Buffer* counterpart(const Buffer* buffer, const RunRegion& other) {
    return buffer != nullptr ? &pool_[buffer - other.pool_.data()] : nullptr;
  }
  // Lets the region have more buffers at once, until `takeBack`.
  void lend(std::span<Buffer> buffers);
  // A lent buffer that is still in use is replaced by one of the region's own, to which its `above` then
  // points.
  void takeBack(std::span<Buffer> lent);
  // Closes every gap. The owner must then move its pointers by each buffer's `shift`.
  void compact();
  // After compact: gives the heap back all that is not live.
  void trim();
  // Whether buffers of so many bytes in all would fit a fixed range.
  bool hasRoomFor(uint64_t bytes) const { return placedBytes_ + bytes <= fixed_.size(); }
  // Gives the span back, once every buffer is released.
  void finish();

  uint64_t liveBytes() const { return liveBytes_; }
  // Since the last resetPeak, counting a request that found no room.
  uint64_t peakBytes() const { return peakBytes_; }
  void resetPeak() { peakBytes_ = liveBytes_; }

 private:
  explicit RunRegion(int mostBuffers);
  bool reach(uint64_t depth);
  uint64_t depthOf(const Buffer* buffer) const {
    return buffer != nullptr ? static_cast<size_t>(top_ - buffer->data) : 0;
  }
  void free(Buffer* buffer);

  Heap* heap_ = nullptr;
  std::span<std::byte> fixed_;
  std::vector<Buffer> pool_;
  Buffer* unused_ = nullptr;
  Buffer* highest_ = nullptr;
  Buffer* lowest_ = nullptr;
  std::byte* top_ = nullptr;
  uint64_t reachedBytes_ = 0;
  uint64_t liveBytes_ = 0;
  uint64_t placedBytes_ = 0;
  uint64_t peakBytes_ = 0;
};

}  // namespace plateau
