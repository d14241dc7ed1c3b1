#pragma once

#include <optional>
#include <span>
#include <vector>

#include "memory/run_region.h"
#include "runtime/program.h"

namespace plateau {

// The values of one run. Each slot holds a counted reference to a buffer of the run's region, so a
// buffer is freed when the last slot that views it is cleared. Only `lend` allocates after construction.
class SlotTable {
 public:
  // The most that a dry run computes in one step: enough for a mask of 4,096 int64.
  static constexpr uint64_t kLargestDryBytes = uint64_t{33} * 1024;

  SlotTable(const Program& program, Heap& heap);
  // For a dry run, which counts buffers without placing them. It has only `reserve`, for the few small
  // tensors that it computes.
  SlotTable(const Program& program, std::span<std::byte> reserve);

  bool isDry() const { return isDry_; }
  RunRegion& region() { return region_; }
  const RunRegion& region() const { return region_; }

  Slot& operator[](int slot) { return slots_[slot]; }
  const Slot& operator[](int slot) const { return slots_[slot]; }
  std::span<const Slot> all() const { return slots_; }
  // Null for an input that is left out.
  Slot* of(const Operand& operand) {
    return operand.slot != Operand::kNone ? &slots_[operand.slot] : operand.constant;
  }
  // After the program's own slots come its results and its undo logs, then what a single step needs: a copy
  // of each input in another layout, each output of a part, its scratch, and a spare for a value that is
  // about to replace another.
  Slot& result(int index) { return slots_[firstResult_ + index]; }
  const Slot& result(int index) const { return slots_[firstResult_ + index]; }
  Slot& undoLog(int index) { return slots_[firstCopy_ - 1 - index]; }
  Slot& copy(size_t input) { return slots_[firstCopy_ + input]; }
  int partOutput(size_t output) const { return static_cast<int>(slots_.size() - 3 - output); }
  Slot& scratch() { return slots_[slots_.size() - 2]; }
  Slot& spare() { return slots_.back(); }

  // More slots, for the values of a stretch, until `takeBack` clears them.
  std::span<Slot> lend(size_t count);
  void takeBack();

  // A new contiguous tensor. In a dry run it has memory only `withElements`, and if it is small.
  void make(Slot& slot, DataType type, const Shape& shape, bool withElements);
  // The same for a slot that is clear and already has its shape.
  void giveBuffer(Slot& slot, uint64_t bytes, bool withElements);
  // `to` must be clear. The copy of an encoded value is decoded.
  void copyInto(Slot& to, const Slot& from, const Strides& strides);
  // Replaces a value with a contiguous copy of it.
  void makeDense(Slot& slot);
  // Makes `to` another reference to the value of `from`.
  void alias(Slot& to, const Slot& from);

  void clear(Slot& slot);
  void release(std::span<const int> slots) {
    for (const int slot : slots) clear(slots_[slot]);
  }
  void clearRoutine(const Routine& routine);
  // Also gives the region back to the heap.
  void clearAll();
  // For a dry table that is clear: takes on the values of a live one, and reads their elements where they
  // lie.
  void follow(const SlotTable& live);
  // Closes the gaps between buffers, which moves them.
  void compact();

  // Stands for the data of a tensor without elements, so that null always means unknown.
  static std::byte* noElements();

 private:
  static int slotCount(const Program& program);

  RunRegion region_;
  std::vector<Slot> slots_;
  std::vector<Slot> lentSlots_;
  std::vector<RunRegion::Buffer> lentBuffers_;
  const int firstResult_;
  const int firstCopy_;
  const bool isDry_;
};

// Whether a dense value takes all of its buffer, rather than being a view of a part.
inline bool fillsBuffer(const Slot& slot) {
  return slot.buffer != nullptr && slot.buffer->bytes == RunRegion::sizeFor(slot.tensor.bytes());
}

// In every run, where the slot stands for many.
bool isContiguous(const Slot& slot);

// The one element of a condition or a trip count, if it is known.
std::optional<int64_t> scalarIn(const Slot& slot);

}  // namespace plateau
