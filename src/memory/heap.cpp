#include "memory/heap.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/shape.h"
#include "memory/poison.h"
#include "memory/pool.h"

namespace plateau {
namespace {

constexpr uint64_t kPageBytes = uint64_t{64} * 1024;
constexpr uint64_t kLargestHeapBytes = uint64_t{1} << 32;
constexpr uint64_t kSmallPoolBytes = uint64_t{32} * 1024;
// The span's top is the end of its chunk, rounded down to a cache line.
constexpr uint64_t kSpanPadding = Allocation::kAlignment;

uint64_t distance(const Chunk* from, const Chunk* to) {
  return reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
}

uint64_t wholePages(uint64_t bytes) { return roundUp(static_cast<int64_t>(bytes), kPageBytes); }

}  // namespace

Heap::Heap(std::byte* begin, uint64_t bytes, uint64_t bytesBelow)
    : chunks_(begin, bytes - kGuardBytes, std::nullopt), heapBytes_(bytes + bytesBelow) {
  smallPool_ = openPool(chunks_.take(chunks_.first(), kSmallPoolBytes, End::Low), End::Low);
  notePeak();
  markBaseline();
}

bool Heap::failsOnPurpose() { return requestsUntilFailure_ != 0 && --requestsUntilFailure_ == 0; }

void Heap::notePeak() { peakBytes_ = std::max(peakBytes_, usedBytes()); }

void* Heap::allocate(uint64_t bytes) {
  if (preferredPool_ == nullptr || !preferredPool_->isForRun) ++allocations_;
  if (failsOnPurpose()) return nullptr;
  void* pointer = allocateIn(preferredPool_, bytes);
  if (pointer == nullptr && mayOverflow_) {
    overflowBytes_ += Allocation::footprint(bytes);
    pointer = allocateIn(smallPool_, bytes);
    if (Chunk* chunk = pointer == nullptr ? chunks_.find(bytes) : nullptr)
      pointer = chunks_.take(chunk, bytes, End::Low)->payload();
  }
  notePeak();
  return pointer;
}

void Heap::release(void* pointer) {
  if (pointer == nullptr) return;
  if (Pool* pool = poolOf(pointer)) return releaseIn(pool, Chunk::of(pointer));
  releaseLarge(Chunk::of(pointer));
}

size_t Heap::usableBytes(const void* pointer) { return Chunk::of(pointer)->bytes() - Chunk::kHeaderBytes; }

// Runs need the largest free chunk. With `closesGapsFirst`, the gaps are joined to it before any is taken
// from it, so that gaps never cost runs their room.
Chunk* Heap::allocateLarge(uint64_t bytes, End end, bool closesGapsFirst) {
  ++allocations_;
  Chunk* chunk = chunks_.find(bytes);
  if (chunk == nullptr || (closesGapsFirst && chunk == chunks_.largest())) {
    closeGaps();
    chunk = chunks_.find(bytes);
  }
  if (failsOnPurpose() || chunk == nullptr) failToFit(bytes + spanBytes(), true);
  chunk = chunks_.take(chunk, bytes, end);
  notePeak();
  return chunk;
}

void Heap::releaseLarge(Chunk* chunk) {
  chunks_.free(chunk);
  mayHaveGaps_ = true;
}

bool Heap::growSpan(uint64_t bytes) {
  const uint64_t units = Chunk::unitsFor(bytes + kSpanPadding);
  const uint32_t heldUnits = span_ != nullptr ? span_->units : 0;
  if (units <= heldUnits) return true;
  Chunk* below = span_ != nullptr ? span_->previous() : chunks_.largest();
  if (failsOnPurpose() || below == nullptr || !below->isFree() || units > uint64_t{below->units} + heldUnits)
    return false;
  chunks_.claim(below);
  below->resize(below->units + heldUnits);
  below->kind = Chunk::kSpan;
  span_ = below;
  shrinkSpan(bytes);
  notePeak();
  return true;
}

void Heap::shrinkSpan(uint64_t bytes) {
  const uint64_t units = Chunk::unitsFor(bytes + kSpanPadding);
  if (span_ == nullptr || span_->units < units + Chunk::kLeastUnits) return;
  Chunk* below = span_;
  span_ = below->split(below->units - static_cast<uint32_t>(units));
  chunks_.free(below);
}

void Heap::releaseSpan() {
  if (span_ != nullptr) chunks_.free(std::exchange(span_, nullptr));
}

std::byte* Heap::spanTop() const {
  std::byte* end = span_->next()->address();
  return end - reinterpret_cast<uintptr_t>(end) % Allocation::kAlignment;
}

// Swaps a movable chunk with the free one beside it, and returns the free one.
Chunk* Heap::exchange(Chunk* gap, Chunk* movable) {
  MovableAllocation& owner = *MovableAllocation::ownerOf(movable);
  const uint32_t gapUnits = gap->units;
  const uint32_t units = movable->units;
  const bool goesDown = gap < movable;
  chunks_.claim(gap);
  Chunk* moved = goesDown ? gap : movable->after(gapUnits);
  Chunk* freed = goesDown ? gap->after(units) : movable;
  std::byte* from = owner.data();
  std::byte* to = MovableAllocation::dataIn(moved);
  unpoison(from, owner.bytes_);
  // Before the new headers, which may lie among the old bytes.
  std::memmove(to, from, owner.bytes_);
  moved->resize(units);
  moved->kind = Chunk::kMovable;
  freed->resize(gapUnits);
  MovableAllocation::ownerOf(moved) = &owner;
  owner.chunk_ = moved;
  owner.onMove_({reinterpret_cast<uintptr_t>(from), reinterpret_cast<uintptr_t>(to)});
  return chunks_.free(freed);
}

// Moves each movable chunk below `limit` as far down as it can go.
void Heap::slideDown(const Chunk* limit) {
  for (Chunk* chunk = chunks_.first(); chunk < limit;) {
    Chunk* next = chunk->next();
    const bool moves = chunk->isFree() && next < limit && next->kind == Chunk::kMovable;
    chunk = moves ? exchange(chunk, next) : next;
  }
}

// Moves each movable chunk from `limit` on as far up as it can go.
void Heap::slideUp(const Chunk* limit) {
  for (Chunk* chunk = chunks_.sentinel(); chunk > limit;) {
    Chunk* previous = chunk->previous();
    const bool moves = chunk->isFree() && previous >= limit && previous->kind == Chunk::kMovable;
    chunk = moves ? exchange(chunk, previous) : previous;
  }
}

void Heap::closeGaps() {
  mustCloseGaps_ = mayHaveGaps_ = freezes_ > 0;
  const Chunk* largest = chunks_.largest();
  if (freezes_ > 0 || largest == nullptr) return;
  slideDown(largest);
  slideUp(largest);
}

// Moving takes time, so small gaps are left. They are memory that was in use when runs last had enough.
void Heap::closeLargeGaps() {
  constexpr uint64_t kFreeBytesPerGapByte = 8;
  const Chunk* largest = chunks_.largest();
  const uint64_t gapBytes = chunks_.freeBytes() - (largest != nullptr ? largest->bytes() : 0);
  if (mustCloseGaps_ || gapBytes * kFreeBytesPerGapByte > chunks_.freeBytes()) return closeGaps();
  mayHaveGaps_ = false;
}

bool Heap::makeRoomForProgram() {
  closeGaps();
  const Middle between = middle();
  Chunk* largest = chunks_.largest();
  if (!between.contains(largest)) return true;
  const End end = endForProgram();
  if (freezes_ > 0) {
    for (Chunk* chunk = between.first; chunk != between.end; chunk = chunk->next()) {
      if (chunk->isFree() && chunk != largest) return false;
    }
    return end == End::Low ? largest == between.first : largest->next() == between.end;
  }
  if (end == End::Low) {
    slideUp(between.first);
  } else {
    slideDown(between.end);
  }
  return true;
}

// The side whose pools reach less far in. Two sessions then have an end each, and either can be replaced
// without leaving a gap. The first takes the high end, which leaves the low one to the caller's tensors.
End Heap::endForProgram() const {
  const Middle between = middle();
  if (const Chunk* largest = chunks_.largest(); largest != nullptr && !between.contains(largest))
    return largest < between.first ? End::Low : End::High;
  uint64_t lowReach = 0;
  for (Pool* pool = pools_; pool != smallPool_; pool = pool->next) {
    if (pool->side == End::Low)
      lowReach = std::max(lowReach, distance(smallPool_->chunk->next(), pool->chunk->next()));
  }
  return lowReach < distance(between.end, chunks_.sentinel()) ? End::Low : End::High;
}

Heap::Middle Heap::middle() const {
  Chunk* end = chunks_.sentinel();
  for (const Pool* pool = pools_; pool != nullptr; pool = pool->next) {
    if (pool->side == End::High) end = std::min(end, pool->chunk);
  }
  // The small pool is always there to end this walk.
  Chunk* first = end;
  while (first->previous()->kind != Chunk::kFixed) first = first->previous();
  return {first, end};
}

uint64_t Heap::largestFreeBytes() const {
  const Chunk* largest = chunks_.largest();
  const uint64_t overhead = kSpanPadding + kAlignment;
  return largest != nullptr && largest->bytes() > overhead ? largest->bytes() - overhead : 0;
}

uint64_t Heap::takenBytes() const {
  const Middle between = middle();
  uint64_t bytes = heapBytes_;
  for (Chunk* chunk = between.first; chunk != between.end; chunk = chunk->next()) {
    if (chunk->isFree() || chunk == span_) bytes -= chunk->bytes();
  }
  return bytes;
}

uint64_t Heap::sizeToFit(uint64_t moreBytes) const {
  return wholePages(takenBytes() + Allocation::footprint(moreBytes));
}

void Heap::failToFit(uint64_t moreBytes, bool exact) const { failToHave(sizeToFit(moreBytes), exact); }

void Heap::failToAdd(uint64_t heapBytes, bool exact) const {
  failToHave(wholePages(takenBytes() - baselineBytes_ + heapBytes), exact);
}

void Heap::failToHave(uint64_t heapBytes, bool exact) const {
  Error error;
  error.code = ErrorCode::OutOfMemory;
  error.neededBytes = std::max(heapBytes, heapBytes_ + kPageBytes);
  error.exact = exact;
  error.message.format("the heap of {} bytes is too small: this needs a heapBytes of {}{}",
                       {heapBytes_, exact ? "" : "at least ", error.neededBytes});
  if (error.neededBytes > kLargestHeapBytes)
    error.message.append(", and no heap is that large: WebAssembly can address 4 GiB");
  throw Error(error);
}

Allocation::Allocation(Heap& heap, uint64_t bytes)
    : heap_(&heap),
      payload_(heap.allocateLarge(bytes + kAlignment - Heap::kAlignment, End::Low, false)->payload()) {}

MovableAllocation::MovableAllocation(Heap& heap, uint64_t bytes, End end, std::function<void(Move)> onMove)
    : heap_(&heap),
      chunk_(heap.allocateLarge(bytes + Allocation::kAlignment, end, true)),
      bytes_(bytes),
      onMove_(std::move(onMove)) {
  chunk_->kind = Chunk::kMovable;
  ownerOf(chunk_) = this;
}

MovableAllocation& MovableAllocation::operator=(MovableAllocation&& other) noexcept {
  std::swap(heap_, other.heap_);
  std::swap(chunk_, other.chunk_);
  std::swap(bytes_, other.bytes_);
  onMove_.swap(other.onMove_);
  for (MovableAllocation* owner : {this, &other}) {
    if (owner->chunk_ != nullptr) ownerOf(owner->chunk_) = owner;
  }
  return *this;
}

}  // namespace plateau
