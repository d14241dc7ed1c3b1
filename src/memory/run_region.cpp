#include "memory/run_region.h"

#include <algorithm>
#include <cstring>

#include "memory/poison.h"

namespace plateau {

RunRegion::RunRegion(int mostBuffers) : pool_(mostBuffers) { lend(pool_); }

RunRegion::RunRegion(int mostBuffers, Heap& heap) : RunRegion(mostBuffers) { heap_ = &heap; }

RunRegion::RunRegion(int mostBuffers, std::span<std::byte> fixed) : RunRegion(mostBuffers) {
  fixed_ = fixed;
  top_ = fixed.data() + fixed.size();
  reachedBytes_ = fixed.size();
}

RunRegion::Buffer* RunRegion::account(uint64_t bytes) {
  Buffer* buffer = std::exchange(unused_, unused_->below);
  buffer->bytes = sizeFor(bytes);
  buffer->references = 1;
  buffer->data = nullptr;
  buffer->shift = 0;
  liveBytes_ += buffer->bytes;
  peakBytes_ = std::max(peakBytes_, liveBytes_);
  return buffer;
}

void RunRegion::mirror(const RunRegion& other) {
  unused_ = nullptr;
  for (size_t index = 0; index < pool_.size(); ++index) {
    Buffer& buffer =
        pool_[index] = {.bytes = other.pool_[index].bytes, .references = other.pool_[index].references};
    if (buffer.references == 0) buffer.below = std::exchange(unused_, &buffer);
  }
  peakBytes_ = liveBytes_ = other.liveBytes_;
}

void RunRegion::lend(std::span<Buffer> buffers) {
  for (Buffer& buffer : buffers) buffer.below = std::exchange(unused_, &buffer);
}

void RunRegion::takeBack(std::span<Buffer> lent) {
  unused_ = nullptr;
  for (Buffer& buffer : pool_) {
    if (buffer.references == 0) buffer.below = std::exchange(unused_, &buffer);
  }
  for (Buffer& buffer : lent) {
    if (buffer.references == 0) continue;
    Buffer* own = std::exchange(unused_, unused_->below);
    *own = buffer;
    (own->above != nullptr ? own->above->below : highest_) = own;
    (own->below != nullptr ? own->below->above : lowest_) = own;
    buffer.above = own;
  }
}

bool RunRegion::reach(uint64_t depth) {
  if (depth <= reachedBytes_) return true;
  if (heap_ == nullptr) return false;
  const uint64_t generous = std::max(depth, kLeastSpan);
  const uint64_t wanted = reachedBytes_ == 0 && heap_->largestFreeBytes() >= generous ? generous : depth;
  if (!heap_->growSpan(wanted)) return false;
  top_ = heap_->spanTop();
  poison(top_ - wanted, wanted - reachedBytes_);
  reachedBytes_ = wanted;
  return true;
}

RunRegion::Buffer* RunRegion::allocate(uint64_t bytes) {
  // A bounded search keeps a run linear however many values are live. Compacting finds the other gaps.
  constexpr int kMostGaps = 64;
  const uint64_t size = sizeFor(bytes);
  Buffer* above = nullptr;
  Buffer* below = highest_;
  for (int gaps = 0; below != nullptr && depthOf(below) - below->bytes - depthOf(above) < size; ++gaps) {
    above = gaps < kMostGaps ? below : lowest_;
    below = above->below;
  }
  const uint64_t depth = depthOf(above) + size;
  if (!reach(depth)) {
    peakBytes_ = std::max(peakBytes_, liveBytes_ + size);
    return nullptr;
  }
  Buffer* buffer = account(bytes);
  buffer->data = top_ - depth;
  buffer->above = above;
  buffer->below = below;
  (above != nullptr ? above->below : highest_) = buffer;
  (below != nullptr ? below->above : lowest_) = buffer;
  placedBytes_ += size;
  if (heap_ != nullptr) unpoison(buffer->data, bytes);
  return buffer;
}

void RunRegion::free(Buffer* buffer) {
  liveBytes_ -= buffer->bytes;
  if (buffer->data != nullptr) {
    placedBytes_ -= buffer->bytes;
    (buffer->above != nullptr ? buffer->above->below : highest_) = buffer->below;
    (buffer->below != nullptr ? buffer->below->above : lowest_) = buffer->above;
    if (heap_ != nullptr) poison(buffer->data, buffer->bytes);
  }
  buffer->below = std::exchange(unused_, buffer);
}

void RunRegion::compact() {
  std::byte* end = top_;
  for (Buffer* buffer = highest_; buffer != nullptr; buffer = buffer->below) {
    end -= buffer->bytes;
    buffer->shift = end - buffer->data;
    if (buffer->shift == 0) continue;
    unpoison(buffer->data, buffer->shift + buffer->bytes);
    std::memmove(end, buffer->data, buffer->bytes);
    buffer->data = end;
  }
}

void RunRegion::trim() {
  if (placedBytes_ == 0) return finish();
  unpoison(top_ - reachedBytes_, reachedBytes_ - placedBytes_);
  heap_->shrinkSpan(placedBytes_);
  reachedBytes_ = placedBytes_;
}

void RunRegion::finish() {
  if (heap_ == nullptr || reachedBytes_ == 0) return;
  unpoison(top_ - reachedBytes_, reachedBytes_);
  heap_->releaseSpan();
  reachedBytes_ = 0;
}

}  // namespace plateau
