#include "memory/pool.h"

#include <algorithm>
#include <new>

namespace plateau {
namespace {

constexpr uint64_t kRecordBytes =
    (sizeof(Pool) + Chunk::kUnitBytes - 1) / Chunk::kUnitBytes * Chunk::kUnitBytes;
constexpr uint64_t kLeastPoolBytes = kRecordBytes + 256;
// In a chunk with less than this to spare, the last allocation would take the rest too.
constexpr uint64_t kMarginBytes = 2 * Chunk::kLeastUnits * Chunk::kUnitBytes;

uint64_t extentOf(const Pool& pool) {
  const Chunk* open = pool.chunks.openChunk();
  return pool.chunk->bytes() - (open != nullptr ? open->bytes() : 0) + kMarginBytes;
}

}  // namespace

// `chunk` is in use, and becomes the pool.
Pool* Heap::openPool(Chunk* chunk, End anchor) {
  const uint64_t rangeBytes = chunk->bytes() - Chunk::kUnitBytes - kRecordBytes;
  std::byte* payload = chunk->payload();
  std::byte* record = anchor == End::Low ? payload : payload + rangeBytes;
  std::byte* range = anchor == End::Low ? payload + kRecordBytes : payload;
  pools_ = new (record) Pool{Chunks(range, rangeBytes, opposite(anchor)), chunk, anchor, anchor, pools_};
  pools_->reachedBytes = extentOf(*pools_);
  freeInPools_ += pools_->chunks.freeBytes();
  return pools_;
}

void Heap::closePool(Pool* pool, uint64_t spareBytes) {
  pool->isOpen = false;
  const uint32_t cut = pool->chunks.trim(spareBytes);
  if (cut == 0) return;
  freeInPools_ -= uint64_t{cut} * Chunk::kUnitBytes;
  if (pool->anchor == End::Low) {
    chunks_.free(pool->chunk->split(pool->chunk->units - cut));
  } else {
    chunks_.free(std::exchange(pool->chunk, pool->chunk->split(cut)));
  }
}

Pool* Heap::poolOf(const void* pointer) const {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  Pool* pool = pools_;
  while (pool != nullptr && address - reinterpret_cast<uintptr_t>(pool->chunk) >= pool->chunk->bytes())
    pool = pool->next;
  return pool;
}

void* Heap::allocateIn(Pool* pool, uint64_t bytes) {
  Chunk* chunk = pool != nullptr ? pool->chunks.find(bytes) : nullptr;
  if (chunk == nullptr) return nullptr;
  chunk = pool->chunks.take(chunk, bytes, pool->anchor);
  freeInPools_ -= chunk->bytes();
  ++pool->allocations;
  pool->reachedBytes = std::max(pool->reachedBytes, extentOf(*pool));
  return chunk->payload();
}

void Heap::releaseIn(Pool* pool, Chunk* chunk) {
  freeInPools_ += chunk->bytes();
  pool->chunks.free(chunk);
  --pool->allocations;
  releaseIfUnused(pool);
}

void Heap::releaseIfUnused(Pool* pool) {
  if (pool->isOpen || pool->allocations > 0) return;
  Pool** link = &pools_;
  while (*link != pool) link = &(*link)->next;
  *link = pool->next;
  freeInPools_ -= pool->chunks.freeBytes();
  releaseLarge(pool->chunk);
}

// The smallest free chunk outside the middle that is large enough.
Chunk* PoolScope::gapFor(const Heap& heap, uint64_t bytes) {
  const Heap::Middle middle = heap.middle();
  Chunk* best = nullptr;
  for (Chunk* chunk = heap.chunks_.first(); chunk != heap.chunks_.sentinel(); chunk = chunk->next()) {
    if (!chunk->isFree() || middle.contains(chunk) || chunk->bytes() < bytes) continue;
    if (best == nullptr || chunk->units < best->units) best = chunk;
  }
  return best;
}

bool PoolScope::hasBetterPlace(const Heap& heap, const void* object, uint64_t reachedBytes) {
  const Pool* pool = heap.poolOf(object);
  if (pool == nullptr) return false;
  const Heap::Middle middle = heap.middle();
  const bool bordersMiddle = pool->chunk == middle.end || pool->chunk->next() == middle.first;
  return bordersMiddle && gapFor(heap, reachedBytes) != nullptr;
}

PoolScope::PoolScope(Heap& heap, Options options) : heap_(&heap) {
  Chunk* gap = options.expectedBytes > 0 ? gapFor(heap, options.expectedBytes) : nullptr;
  Chunk* chunk = gap != nullptr ? gap : heap.chunks_.largest();
  if (chunk != nullptr && chunk->bytes() >= kLeastPoolBytes) {
    const Heap::Middle middle = heap.middle();
    const End outerSide = chunk < middle.first ? End::Low : End::High;
    const End side = middle.contains(chunk) ? options.anchor : outerSide;
    heap.chunks_.claim(chunk);
    pool_ = heap.openPool(chunk, gap != nullptr ? outerSide : options.anchor);
    pool_->side = side;
    pool_->isForRun = options.isForRun;
  }
  heap.preferredPool_ = pool_;
  heap.mayOverflow_ = options.mayOverflow;
  heap.overflowBytes_ = 0;
}

PoolScope::Figures PoolScope::close(uint64_t spareBytes) {
  Heap* heap = std::exchange(heap_, nullptr);
  if (heap == nullptr) return {};
  heap->preferredPool_ = nullptr;
  heap->mayOverflow_ = true;
  if (pool_ == nullptr) return {kLeastPoolBytes + heap->overflowBytes_};
  const uint64_t keptBytes = extentOf(*pool_) + spareBytes;
  const Figures figures{std::max(pool_->reachedBytes + heap->overflowBytes_, keptBytes), keptBytes,
                        pool_->side};
  heap->closePool(pool_, spareBytes);
  heap->releaseIfUnused(pool_);
  return figures;
}

}  // namespace plateau
