#pragma once

#include <memory>
#include <vector>

#include "runtime/run/slot_table.h"
#include "symbolic/symbolic_tensor.h"

namespace plateau {

// A value apart from any slot or buffer, so that what two paths through a program leave can be merged.
struct Summary {
  bool hasShape = true;
  SymbolicTensor tensor;
  // The size of the buffer that it keeps alive. For a view, that may be far more than its own.
  uint64_t heldBytes = 0;
  bool isGuess = false;
  uint16_t openAxes = 0;
  int state = -1;
  bool hasGrown = false;
  // It is that state, grown in place, and these are its strides.
  std::optional<Strides> stateStrides;

  // False if no one description fits both, and the shape is then unknown.
  bool include(const Summary& other);
};

// Lets a dry run's slots hold values that differ from run to run. Such a slot's tensor has the largest
// shape, its buffer is the largest that it may keep alive, and its `symbolic` says the rest.
class SymbolicSlots {
 public:
  explicit SymbolicSlots(SlotTable& slots) : slots_(slots) {}

  static SymbolicTensor describe(const Slot& slot);
  // The one element of a condition or a trip count.
  static Expr scalar(const Slot& slot);
  static uint64_t heldBytes(const Slot& slot) { return slot.buffer != nullptr ? slot.buffer->bytes : 0; }
  static Summary summarize(const Slot& slot);

  // Sets what a slot holds, and leaves its buffer alone. Fails with Limit if the largest shape is too large.
  void assign(Slot& slot, SymbolicTensor tensor);
  // Gives a clear slot that value in a buffer of its own, of at least `bytes` and at least `heldBytes`.
  void make(Slot& slot, SymbolicTensor tensor, uint64_t bytes, uint64_t heldBytes);
  void restore(Slot& slot, const Summary& summary);
  // Frees the descriptions that no slot has any more, once there are many.
  void collect();
  void clear() { described_ = std::vector<std::unique_ptr<SymbolicTensor>>(); }

 private:
  SlotTable& slots_;
  std::vector<std::unique_ptr<SymbolicTensor>> described_;
  size_t kept_ = 0;
};

}  // namespace plateau
