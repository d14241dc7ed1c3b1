#pragma once

#include <string>
#include <vector>

#include "runtime/run/evaluator.h"

namespace plateau {

// Goes through a program with shapes instead of tensors, computing only the small values that shapes and
// branches depend on. It needs nothing from the heap, so it can say how much a full one lacks.
class DryRun : public Evaluator {
 public:
  explicit DryRun(const Program& program);

  struct Need {
    uint64_t bytes;
    bool exact;
  };
  // Fills in `forecast` if there is one, which allocates.
  Need run(const RunInputs& inputs, Forecast* forecast = nullptr);

 private:
  void runRoutine(const Routine& routine, bool isMain);
  void runStep(const Step& step);
  void runKnownStep(const Step& step);
  void runIf(const Step& step);
  bool tryBranch(const Step& step, const Routine& branch);
  void mergeBranch(Slot& first, const Slot& second, const Step& step);
  void runLoop(const Step& step);
  void runTripsBlindly(const Step& step, int64_t trip, int64_t mostTrips, bool knowsBound);
  uint64_t hashCarried(const Step& step);
  void forgetOutputs(const Step& step);
  void noteUnbounded(const std::string& name);
  void describeResults(Forecast& forecast) const;

  Forecast* forecast_ = nullptr;
  bool exact_ = true;
  int64_t stepsLeft_ = 0;
};

}  // namespace plateau
