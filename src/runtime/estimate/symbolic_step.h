#pragma once

#include <vector>

#include "ops/framework/inference.h"
#include "runtime/estimate/ledger.h"
#include "runtime/estimate/symbolic_slots.h"
#include "runtime/run/step_runner.h"

namespace plateau {

// StepRunner's counterpart for a step whose inputs differ from run to run. It takes buffers that are enough
// for any of those runs. Where a step copies in some and gives a view in others, the result is counted as
// the larger of the copy and of what the view would keep alive.
class SymbolicStep {
 public:
  SymbolicStep(const Step& step, SlotTable& slots, SymbolicSlots& symbols, Ledger& ledger)
      : step_(step), slots_(slots), symbols_(symbols), ledger_(ledger) {}

  // False, with nothing changed, if the ranges are too wide to tell. Adds to `trusted` each state that
  // is taken to grow in place although the ranges let it pass its capacity.
  bool run(std::vector<int>& trusted, StepCosts& costs);

 private:
  Inference infer(bool mayGrow);
  bool settleDims(Inference& call, std::vector<int>& trusted);
  void copyInput(const Inference& call, int index);
  bool isReplaceable(const Inference& call, int index) const;
  void placeOutput(Inference& call, int index);

  const Step& step_;
  SlotTable& slots_;
  SymbolicSlots& symbols_;
  Ledger& ledger_;
  std::vector<Slot*> inputs_;
  // By output. More than its shape needs, for an operator that shrinks it.
  std::vector<uint64_t> outputBytes_;
  bool isGuess_ = false;
};

}  // namespace plateau
