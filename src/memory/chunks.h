#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace plateau {

// One of the two ends of a range of addresses.
enum class End : uint8_t { Low, High };

constexpr End opposite(End end) { return end == End::Low ? End::High : End::Low; }

// A piece of a range, free or in use. Chunks lie side by side, and each starts with its own size and its
// lower neighbour's, so a walk can go either way.
struct Chunk {
  // Sizes count units, and every payload is aligned to one.
  static constexpr size_t kUnitBytes = 16;
  static constexpr size_t kHeaderBytes = 8;
  static constexpr uint32_t kLeastUnits = 2;
  enum Kind : uint32_t { kFree, kFixed, kMovable, kSpan };

  static uint64_t unitsFor(uint64_t payloadBytes) {
    const uint64_t units =
        payloadBytes / kUnitBytes + (payloadBytes % kUnitBytes + kHeaderBytes + kUnitBytes - 1) / kUnitBytes;
    return units < kLeastUnits ? kLeastUnits : units;
  }
  static Chunk* of(const void* payload) {
    return reinterpret_cast<Chunk*>(const_cast<std::byte*>(static_cast<const std::byte*>(payload)) -
                                    kHeaderBytes);
  }

  std::byte* address() { return reinterpret_cast<std::byte*>(this); }
  std::byte* payload() { return address() + kHeaderBytes; }
  uint64_t bytes() const { return uint64_t{units} * kUnitBytes; }
  bool isFree() const { return kind == kFree; }
  Chunk* after(uint32_t distance) { return reinterpret_cast<Chunk*>(address() + distance * kUnitBytes); }
  Chunk* next() { return after(units); }
  // Null for the first chunk.
  Chunk* previous() {
    return previousUnits != 0 ? reinterpret_cast<Chunk*>(address() - previousUnits * kUnitBytes) : nullptr;
  }
  void resize(uint32_t newUnits) {
    units = newUnits;
    next()->previousUnits = newUnits;
  }
  // Keeps the first `keptUnits`, and returns the rest as a chunk of the same kind.
  Chunk* split(uint32_t keptUnits) {
    const uint32_t restUnits = units - keptUnits;
    resize(keptUnits);
    Chunk* rest = next();
    rest->kind = kind;
    rest->resize(restUnits);
    return rest;
  }

  uint32_t previousUnits;
  uint32_t units : 30;
  uint32_t kind : 2;
  // Only a free chunk has these, where its payload would be.
  Chunk* nextFree;
  Chunk* previousFree;
};

// Divides one range into chunks, and keeps the free ones in lists by size.
//
// A range may have an open end. The free chunk there is used only when no other fits, so the same calls
// give the same layout in every range that is large enough.
class Chunks {
 public:
  Chunks(std::byte* begin, uint64_t bytes, std::optional<End> openEnd);
  Chunks(const Chunks&) = delete;
  Chunks& operator=(const Chunks&) = delete;

  // A free chunk that holds `payloadBytes` with little to spare, or null.
  Chunk* find(uint64_t payloadBytes) const;
  // Cuts a chunk in use from one end of a free chunk that is large enough.
  Chunk* take(Chunk* from, uint64_t payloadBytes, End end);
  // Returns the free chunk that it has become part of.
  Chunk* free(Chunk* chunk);
  // Takes a whole free chunk into use.
  void claim(Chunk* chunk);
  // Shortens the range at its open end, where `spareBytes` stay free. Returns how many units it gave up.
  uint32_t trim(uint64_t spareBytes);

  Chunk* first() const { return first_; }
  // A chunk of no size after the last one.
  Chunk* sentinel() const { return sentinel_; }
  // The free chunk at the open end, or null.
  Chunk* openChunk() const;
  // The largest free chunk but the open one, or null.
  Chunk* largest() const;
  uint64_t freeBytes() const { return freeBytes_; }

 private:
  static constexpr int kBins = 128;

  bool isAtOpenEnd(Chunk* chunk) const;
  void link(Chunk* chunk);

  Chunk* bins_[kBins] = {};
  uint64_t filledBins_[kBins / 64] = {};
  Chunk* first_;
  Chunk* sentinel_;
  uint64_t freeBytes_ = 0;
  std::optional<End> openEnd_;
};

}  // namespace plateau
