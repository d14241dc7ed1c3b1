#pragma once

#include <vector>

#include "ops/framework/call.h"
#include "runtime/run/slot_table.h"

namespace plateau {

// Takes one operator through its step: prepares it, gives its outputs and scratch their memory, and
// computes it. A dry run computes only the small steps that shapes depend on.
class StepRunner : private CallFrame {
 public:
  // `files` is for a program that reads weights.
  StepRunner(const Program& program, SlotTable& slots, const Files* files);

  void run(const Step& step);
  // Frees the scratch and the copies of inputs that a failed step has left.
  void clearTemporaries();
  // What the run held during the last step.
  uint64_t heldBytes() const { return heldBytes_; }
  // Whether the last step of a dry run gave an output whose size depends on data.
  bool wasOpen() const { return wasOpen_; }

 private:
  bool canCompute(const Step& step) const;
  void placeOutput(const Result& result, const OutputPlan& plan, bool computes);
  Slot* reusableInput(const OutputPlan& plan) const;

  void relayout(int input, const Strides& strides) override;
  bool claimCapacity(int input, const Shape& shape, bool overwrites) override;
  std::byte* undoLog(int input) const override;
  void read(int input, uint64_t offset, std::span<std::byte> destination) const override;

  SlotTable& slots_;
  const Files* files_;
  const Step* step_ = nullptr;
  std::vector<Slot*> inputSlots_;
  std::vector<const Tensor*> inputTensors_;
  std::vector<OutputPlan> outputPlans_;
  uint64_t heldBytes_ = 0;
  bool hasCopies_ = false;
  bool wasOpen_ = false;
};

}  // namespace plateau
