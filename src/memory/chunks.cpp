#include "memory/chunks.h"

#include <bit>
#include <utility>

namespace plateau {
namespace {

// Four bins for each power of two.
int binOf(uint32_t units) {
  if (units < 8) return static_cast<int>(units);
  const int shift = std::bit_width(units) - 3;
  return 4 * shift + static_cast<int>(units >> shift);
}

}  // namespace

Chunks::Chunks(std::byte* begin, uint64_t bytes, std::optional<End> openEnd) : openEnd_(openEnd) {
  const size_t skipped = (Chunk::kHeaderBytes - reinterpret_cast<uintptr_t>(begin)) % Chunk::kUnitBytes;
  first_ = reinterpret_cast<Chunk*>(begin + skipped);
  first_->previousUnits = 0;
  first_->resize(static_cast<uint32_t>((bytes - skipped - Chunk::kHeaderBytes) / Chunk::kUnitBytes));
  sentinel_ = first_->next();
  sentinel_->units = 0;
  sentinel_->kind = Chunk::kFixed;
  link(first_);
}

bool Chunks::isAtOpenEnd(Chunk* chunk) const {
  return openEnd_ && (*openEnd_ == End::Low ? chunk == first_ : chunk->next() == sentinel_);
}

// The open chunk is free but in no bin.
void Chunks::link(Chunk* chunk) {
  chunk->kind = Chunk::kFree;
  freeBytes_ += chunk->bytes();
  if (isAtOpenEnd(chunk)) return;
  const int bin = binOf(chunk->units);
  chunk->previousFree = nullptr;
  chunk->nextFree = std::exchange(bins_[bin], chunk);
  if (chunk->nextFree != nullptr) chunk->nextFree->previousFree = chunk;
  filledBins_[bin / 64] |= uint64_t{1} << (bin % 64);
}

void Chunks::claim(Chunk* chunk) {
  chunk->kind = Chunk::kFixed;
  freeBytes_ -= chunk->bytes();
  if (isAtOpenEnd(chunk)) return;
  const int bin = binOf(chunk->units);
  (chunk->previousFree != nullptr ? chunk->previousFree->nextFree : bins_[bin]) = chunk->nextFree;
  if (chunk->nextFree != nullptr) chunk->nextFree->previousFree = chunk->previousFree;
  if (bins_[bin] == nullptr) filledBins_[bin / 64] &= ~(uint64_t{1} << (bin % 64));
}

Chunk* Chunks::free(Chunk* chunk) {
  if (Chunk* next = chunk->next(); next->isFree()) {
    claim(next);
    chunk->resize(chunk->units + next->units);
  }
  if (Chunk* previous = chunk->previous(); previous != nullptr && previous->isFree()) {
    claim(previous);
    previous->resize(previous->units + chunk->units);
    chunk = previous;
  }
  link(chunk);
  return chunk;
}

Chunk* Chunks::take(Chunk* from, uint64_t payloadBytes, End end) {
  const auto units = static_cast<uint32_t>(Chunk::unitsFor(payloadBytes));
  claim(from);
  if (from->units < units + Chunk::kLeastUnits) return from;
  Chunk* upper = from->split(end == End::Low ? units : from->units - units);
  link(end == End::Low ? upper : from);
  return end == End::Low ? from : upper;
}

Chunk* Chunks::openChunk() const {
  if (!openEnd_) return nullptr;
  Chunk* chunk = *openEnd_ == End::Low ? first_ : sentinel_->previous();
  return chunk->isFree() ? chunk : nullptr;
}

Chunk* Chunks::largest() const {
  const int bin =
      filledBins_[1] != 0 ? 63 + std::bit_width(filledBins_[1]) : std::bit_width(filledBins_[0]) - 1;
  if (bin < 0) return nullptr;
  Chunk* largest = bins_[bin];
  for (Chunk* chunk = largest->nextFree; chunk != nullptr; chunk = chunk->nextFree) {
    if (chunk->units > largest->units) largest = chunk;
  }
  return largest;
}

Chunk* Chunks::find(uint64_t payloadBytes) const {
  if (payloadBytes > freeBytes_) return nullptr;
  const auto units = static_cast<uint32_t>(Chunk::unitsFor(payloadBytes));
  // The request's own bin also holds chunks that are too small. Trying only a few keeps the time constant.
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
  Chunk* last = openEnd_ ? openChunk() : largest();
  return last != nullptr && last->units >= units ? last : nullptr;
}

uint32_t Chunks::trim(uint64_t spareBytes) {
  Chunk* open = openChunk();
  const uint64_t spareUnits = Chunk::unitsFor(spareBytes);
  if (open == nullptr || open->units < spareUnits + Chunk::kLeastUnits) return 0;
  const auto cut = static_cast<uint32_t>(open->units - spareUnits);
  claim(open);
  if (*openEnd_ == End::Low) {
    open = first_ = open->split(cut);
    first_->previousUnits = 0;
  } else {
    open->resize(open->units - cut);
    sentinel_ = open->next();
    sentinel_->units = 0;
    sentinel_->kind = Chunk::kFixed;
  }
  link(open);
  return cut;
}

}  // namespace plateau
