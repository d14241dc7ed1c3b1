#pragma once

#include <span>
#include <vector>

#include "runtime/request.h"
#include "runtime/run/slot_table.h"

namespace plateau {

class Stream;

// What a run takes from its caller.
struct RunInputs {
  std::span<const ValueInfo> declared;
  const Request* request = nullptr;
  const Stream* stream = nullptr;
};

// Where a run meets its caller: inputs, the choice of outputs, results and stream state.
class RunEdges {
 public:
  RunEdges(const Program& program, SlotTable& slots);

  // Checks and binds the inputs, and works out which steps the wanted outputs need.
  void begin(const RunInputs& inputs);
  const RunInputs& inputs() const { return inputs_; }
  bool isNeeded(size_t mainStep) const { return needsAll_ || neededSteps_[mainStep]; }
  // Makes the wanted outputs contiguous, and checks that the stream can take its new state.
  void finish();
  // Whether finish has moved the results to their own slots, which it does first.
  bool hasResults() const { return hasResults_; }
  // Takes on the state of another run of the same program.
  void follow(const RunEdges& other);

 private:
  void bindInput(int index, Slot& slot);
  void selectSteps();
  void checkState(int input, int output);

  const Program& program_;
  SlotTable& slots_;
  RunInputs inputs_;
  bool needsAll_ = true;
  bool hasResults_ = false;
  std::vector<Feed> feeds_;
  std::vector<bool> neededSteps_;
  std::vector<bool> neededSlots_;
};

}  // namespace plateau
