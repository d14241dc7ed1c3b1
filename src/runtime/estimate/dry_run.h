#pragma once

#include <span>
#include <vector>

#include "runtime/estimate/ledger.h"
#include "runtime/estimate/symbolic_slots.h"
#include "runtime/estimate/symbolic_step.h"
#include "runtime/estimate/tracer.h"
#include "runtime/run/live_run.h"

namespace plateau {

// Goes through a program with shapes instead of tensors, and computes only the small values that shapes and
// branches depend on. Where the premises or data leave a value open, it goes on with what holds for all the
// runs that are possible. As long as nothing is open it allocates nothing, so it can say what a full heap
// lacks.
//
// It throws if every one of those runs would fail.
class DryRun : public Evaluator {
 public:
  explicit DryRun(const Program& program);

  Findings run(const RunInputs& inputs, const Premises& premises);
  // The rest of a live run that is between two steps, with all that it has computed so far. The live run's
  // memory must stay as it is until this returns.
  Findings resume(const LiveRun& live, const Premises& premises);

 private:
  friend class DryLoop;
  // The routines that a resumed run is in the middle of, from the outside in.
  using Frames = std::span<const LiveRun::Frame>;

  template <typename Start>
  Findings complete(const Premises& premises, const Start& start);
  void applyPremises();
  void runMain(Frames resumed);
  std::optional<size_t> findRevealingStep(size_t position, Tracer* tracer);
  void runRoutine(const Routine& routine, Frames resumed = {});
  void runStep(const Step& step, Frames resumed);
  void runOperator(const Step& step);
  void runIf(const Step& step, Frames resumed);
  bool tryBranch(const Step& step, const Routine& branch, std::vector<Summary>& results);
  void finish();
  void describeOutput(int index, const Slot& slot);
  void forgetOutputs(const Step& step);
  bool skipsData() const { return ledger_->premises.data == Premises::Data::Skip; }

  SymbolicSlots symbols_;
  Ledger* ledger_ = nullptr;
  // The states for which Premises::trustsCapacity was relied on.
  std::vector<int> trustedStates_;
  // Of the last operator.
  StepCosts costs_;
  // What is left of the steps that a dry run may spend inside subgraphs.
  int64_t stepsLeft_ = 0;
};

}  // namespace plateau
