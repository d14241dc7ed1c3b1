#pragma once

#include <vector>

#include "ops/framework/call.h"
#include "runtime/run/slot_table.h"

namespace plateau {

// What a step takes beside its outputs.
struct StepCosts {
  int64_t scratchBytes = 0;
  // The inputs that it copies into another layout.
  InputSet copies;
};

// Takes one operator through its step: prepares it, gives its outputs and scratch their memory, and
// computes it. A dry run computes only the small steps that shapes depend on.
class StepRunner : private CallFrame {
 public:
  // `files` is for a program that reads weights.
  StepRunner(const Program& program, SlotTable& slots, const Files* files);

  void run(const Step& step, PartRows* rows = nullptr) {
    prepareStep(step, rows);
    completeStep(!slots_.isDry() || canCompute(step));
  }
  // For a live run: the same, unless the run would then hold more than `mostBytes`. Then it does nothing.
  bool tryToRunWithin(const Step& step, uint64_t mostBytes);
  // For a dry run: the same as run, unless that would leave the size of an output open. Then it does nothing.
  bool tryToCompute(const Step& step);
  // Takes back a step that found no room, so that a dry run can take it again.
  void retreat();
  // Frees the scratch and the copies of inputs that a failed step has left.
  void clearTemporaries();
  // What the run held during the last step.
  uint64_t heldBytes() const { return heldBytes_; }

  StepCosts costs() const { return {scratchBytes, copies_}; }

  // For a dry run: the most bytes that a step may read or write and still be computed.
  void computeUpTo(uint64_t bytes) { mostComputedBytes_ = bytes; }

 private:
  void prepareStep(const Step& step, PartRows* rows = nullptr);
  uint64_t plannedBytes() const;
  void completeStep(bool computes);
  bool canCompute(const Step& step) const;
  void placeOutput(const Result& result, const OutputPlan& plan, bool computes);
  Slot* reusableInput(const OutputPlan& plan, bool computes) const;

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
  uint64_t mostComputedBytes_ = UINT64_MAX;
  InputSet copies_;
  bool hasCopies_ = false;
};

}  // namespace plateau
