#include "memory/heap.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/shape.h"

namespace plateau {

// Sizes are in units of kAlignment, so that 31 bits cover 4 GiB. The payload follows the two sizes; a
// free chunk keeps its links there.
struct Heap::Chunk {
  static constexpr size_t kHeaderBytes = 8;
  static constexpr uint32_t kLeastUnits = 2;

  uint32_t previousUnits;
  uint32_t units : 31;
  uint32_t isFree : 1;
  Chunk* nextFree;
  Chunk* previousFree;

  static uint64_t unitsFor(uint64_t bytes) {
    return std::max<uint64_t>(
        bytes / kAlignment + (bytes % kAlignment + kHeaderBytes + kAlignment - 1) / kAlignment, kLeastUnits);
  }
  static Chunk* of(const void* payload) {
    return reinterpret_cast<Chunk*>(const_cast<std::byte*>(static_cast<const std::byte*>(payload)) -
                                    kHeaderBytes);
  }
  std::byte* address() { return reinterpret_cast<std::byte*>(this); }
  uint64_t bytes() const { return uint64_t{units} * kAlignment; }
  Chunk* after(uint32_t distance) {
    return reinterpret_cast<Chunk*>(address() + size_t{distance} * kAlignment);
  }
  Chunk* next() { return after(units); }
  Chunk* freePrevious() {
    auto* previous = reinterpret_cast<Chunk*>(address() - size_t{previousUnits} * kAlignment);
    return previousUnits != 0 && previous->isFree ? previous : nullptr;
  }
  void resize(uint32_t newUnits) {
    units = newUnits;
    next()->previousUnits = newUnits;
  }
  // Keeps the first `keptUnits` and returns the rest as a chunk in use.
  Chunk* split(uint32_t keptUnits) {
    const uint32_t restUnits = units - keptUnits;
    resize(keptUnits);
    Chunk* rest = next();
    rest->isFree = 0;
    rest->resize(restUnits);
    return rest;
  }
};

namespace {

constexpr uint64_t kPageBytes = uint64_t{64} * 1024;
// The span ends where the next header starts, 8 bytes short of a unit. Its top is rounded down to a
// cache line.
constexpr uint64_t kSpanPadding = Allocation::kAlignment;

// Four bins for each power of two.
int binOf(uint32_t units) {
  if (units < 8) return static_cast<int>(units);
  const int shift = std::bit_width(units) - 3;
  return 4 * shift + static_cast<int>(units >> shift);
}

}  // namespace

Heap::Heap(std::byte* begin, uint64_t bytes, uint64_t bytesBelow) : heapBytes_(bytes + bytesBelow) {
  const size_t skipped = (Chunk::kHeaderBytes - reinterpret_cast<uintptr_t>(begin)) % kAlignment;
  auto* first = reinterpret_cast<Chunk*>(begin + skipped);
  first->previousUnits = 0;
  first->resize(static_cast<uint32_t>((bytes - skipped - kGuardBytes) / kAlignment));
  sentinel_ = first->next();
  sentinel_->units = 0;
  sentinel_->isFree = 0;
  link(first);
  notePeak();
  markBaseline();
}

// The top chunk is free but in no bin.
void Heap::link(Chunk* chunk) {
  chunk->isFree = 1;
  freeBytes_ += chunk->bytes();
  if (chunk->next() == sentinel_) return;
  const int bin = binOf(chunk->units);
  chunk->previousFree = nullptr;
  chunk->nextFree = std::exchange(bins_[bin], chunk);
  if (chunk->nextFree != nullptr) chunk->nextFree->previousFree = chunk;
  filledBins_[bin / 64] |= uint64_t{1} << (bin % 64);
}

void Heap::unlink(Chunk* chunk) {
  chunk->isFree = 0;
  freeBytes_ -= chunk->bytes();
  if (chunk->next() == sentinel_) return;
  const int bin = binOf(chunk->units);
  (chunk->previousFree != nullptr ? chunk->previousFree->nextFree : bins_[bin]) = chunk->nextFree;
  if (chunk->nextFree != nullptr) chunk->nextFree->previousFree = chunk->previousFree;
  if (bins_[bin] == nullptr) filledBins_[bin / 64] &= ~(uint64_t{1} << (bin % 64));
}

void Heap::free(Chunk* chunk) {
  if (Chunk* next = chunk->next(); next->isFree) {
    unlink(next);
    chunk->resize(chunk->units + next->units);
  }
  if (Chunk* previous = chunk->freePrevious()) {
    unlink(previous);
    previous->resize(previous->units + chunk->units);
    chunk = previous;
  }
  link(chunk);
}

Heap::Chunk* Heap::topChunk() const { return sentinel_->freePrevious(); }

Heap::Chunk* Heap::largestChunk() const {
  Chunk* largest = topChunk();
  const int bin =
      filledBins_[1] != 0 ? 63 + std::bit_width(filledBins_[1]) : std::bit_width(filledBins_[0]) - 1;
  if (bin < 0 || (largest != nullptr && binOf(largest->units) > bin)) return largest;
  for (Chunk* chunk = bins_[bin]; chunk != nullptr; chunk = chunk->nextFree) {
    if (largest == nullptr || chunk->units > largest->units) largest = chunk;
  }
  return largest;
}

Heap::Chunk* Heap::findChunk(uint32_t units) const {
  // A short search of the request's own bin keeps allocation in constant time. Large chunks are few.
  constexpr int kTries = 16;
  const int bin = binOf(units);
  Chunk* chunk = bins_[bin];
  for (int tries = 0; chunk != nullptr && tries < kTries; chunk = chunk->nextFree, ++tries) {
    if (chunk->units >= units) return chunk;
  }
  for (int above = bin + 1; above < kBins; above = (above / 64 + 1) * 64) {
    const uint64_t filled = filledBins_[above / 64] >> (above % 64);
    if (filled != 0) return bins_[above + std::countr_zero(filled)];
  }
  Chunk* top = topChunk();
  return top != nullptr && top->units >= units ? top : nullptr;
}

bool Heap::failsOnPurpose() { return requestsUntilFailure_ != 0 && --requestsUntilFailure_ == 0; }

void* Heap::allocate(uint64_t bytes) {
  ++allocations_;
  if (failsOnPurpose() || bytes > freeBytes_) return nullptr;
  const auto units = static_cast<uint32_t>(Chunk::unitsFor(bytes));
  Chunk* chunk = findChunk(units);
  if (chunk == nullptr) return nullptr;
  unlink(chunk);
  if (chunk->units >= units + Chunk::kLeastUnits) link(chunk->split(units));
  notePeak();
  watermarks_.usedBytes = std::max(watermarks_.usedBytes, usedBytes());
  watermarks_.extentBytes = std::max(watermarks_.extentBytes, extentBytes());
  return chunk->address() + Chunk::kHeaderBytes;
}

void Heap::release(void* pointer) {
  if (pointer != nullptr) free(Chunk::of(pointer));
}

size_t Heap::usableBytes(const void* pointer) { return Chunk::of(pointer)->bytes() - Chunk::kHeaderBytes; }

bool Heap::growSpan(uint64_t bytes) {
  const uint64_t units = Chunk::unitsFor(bytes + kSpanPadding);
  const uint32_t heldUnits = span_ != nullptr ? span_->units : 0;
  if (units <= heldUnits) return true;
  Chunk* below = span_ != nullptr ? span_->freePrevious() : largestChunk();
  if (failsOnPurpose() || below == nullptr || units > uint64_t{below->units} + heldUnits) return false;
  unlink(below);
  below->resize(below->units + heldUnits);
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
  free(below);
}

void Heap::releaseSpan() {
  if (span_ != nullptr) free(std::exchange(span_, nullptr));
}

std::byte* Heap::spanTop() const {
  std::byte* end = span_->next()->address();
  return end - reinterpret_cast<uintptr_t>(end) % Allocation::kAlignment;
}

uint64_t Heap::spanBytes() const { return span_ != nullptr ? span_->bytes() : 0; }

uint64_t Heap::largestFreeBytes() const {
  const Chunk* largest = largestChunk();
  const uint64_t overhead = kSpanPadding + kAlignment;
  return largest != nullptr && largest->bytes() > overhead ? largest->bytes() - overhead : 0;
}

uint64_t Heap::extentBytes() const {
  Chunk* end = span_ != nullptr && span_->next() == sentinel_ ? span_ : sentinel_;
  if (Chunk* unused = end->freePrevious()) end = unused;
  return heapBytes_ -
         static_cast<size_t>(reinterpret_cast<uintptr_t>(sentinel_) - reinterpret_cast<uintptr_t>(end));
}

uint64_t Heap::sizeToFit(uint64_t moreBytes) const {
  return roundUp(static_cast<int64_t>(extentBytes() + Allocation::footprint(moreBytes)), kPageBytes);
}

void Heap::failToFit(uint64_t moreBytes, bool exact) const {
  Error error;
  error.code = ErrorCode::OutOfMemory;
  error.neededBytes = std::max(sizeToFit(moreBytes), heapBytes_ + kPageBytes);
  error.exact = exact;
  error.message.format("the heap of {} bytes is too small: this needs a heapBytes of {}{}",
                       {heapBytes_, exact ? "" : "at least ", error.neededBytes});
  throw Error(error);
}

void Heap::notePeak() { peakBytes_ = std::max(peakBytes_, usedBytes()); }

void Heap::resetWatermarks() { watermarks_ = {usedBytes(), extentBytes()}; }

Allocation::Allocation(Heap& heap, uint64_t bytes)
    : heap_(&heap), chunk_(heap.allocate(bytes + kAlignment - Heap::kAlignment)) {
  if (chunk_ == nullptr) heap.failToFit(bytes + heap.spanBytes(), true);
}

}  // namespace plateau
