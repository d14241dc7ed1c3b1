#pragma once

#include <vector>

#include "runtime/parts/trace.h"
#include "runtime/run/slot_table.h"
#include "runtime/run/step_runner.h"
#include "symbolic/expr.h"

namespace plateau {

// Watches a dry run go through the main routine, and writes its Trace.
class Tracer : private CallFrame {
 public:
  // `first` is the step at which the dry run stands.
  Tracer(Trace& trace, const Routine& main, size_t first, SlotTable& slots);

  // For each step in turn. All but `afterReleases` are left out for a step that is not needed.
  void beforeStep(const Step& step);
  void afterStep(const Step& step, const StepCosts& costs);
  void afterReleases(const Step& step);
  // Marks a step of the program as one that no stretch may include.
  void setApart(size_t step);
  // Around the end of the run. `hasStream`: it also stores a stream's state.
  void beforeEnd(bool hasStream);
  void afterEnd();

  // The most that the dry run has held. This resets the region's own figure at every step.
  uint64_t peakBytes() const { return peakBytes_; }

 private:
  void relayout(int /*input*/, const Strides& /*strides*/) override {}

  int addValue(int slot);
  uint64_t takePeak();
  void findWays(const Step& step, Trace::Step& traced);
  void addWay(const Step& step, Trace::Step& traced, int axis);

  // What is noted of an input before its step, which may clear its slot.
  struct Input {
    Tensor tensor;
    std::vector<Expr> dims;
    std::vector<std::byte> elements;
    const RunRegion::Buffer* buffer = nullptr;
  };

  Trace& trace_;
  const Routine& main_;
  SlotTable& slots_;
  size_t position_ = 0;
  uint64_t peakBytes_ = 0;
  // By slot.
  std::vector<int> valueOf_;
  std::vector<Input> inputs_;
  bool canCut_ = false;
};

}  // namespace plateau
