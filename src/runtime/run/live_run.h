#pragma once

#include <span>
#include <vector>

#include "runtime/run/evaluator.h"

namespace plateau {

// Executes a program. Subgraphs go on a stack of its own, so it can pause between any two steps. After
// a failure, call end.
class LiveRun : public Evaluator {
 public:
  // Where the run stands in one routine.
  struct Frame {
    const Routine* routine = nullptr;
    size_t next = 0;
    int64_t trip = 0;
    int64_t mostTrips = 0;
    // False while a loop's body has yet to be given its inputs for that trip.
    bool isEntered = true;
  };

  // `files` is for a program that reads weights.
  LiveRun(const Program& program, Heap& heap, const Files* files = nullptr);

  void start(const RunInputs& inputs, StepObserver* observer = nullptr);
  // True once the results are ready.
  bool advance(Deadline deadline);
  Progress progress() const;
  // Whether start got all the inputs in.
  bool hasBegun() const { return hasBegun_; }
  // The main routine, and then each subgraph that the run is inside.
  std::span<const Frame> frames() const { return std::span(frames_).first(depth_ + 1); }
  // Gives the heap back all but the results, which may move.
  void trim();

  // For the old elements of a stream's state that steps have overwritten so far: see UndoLog.
  void undoEdits();
  void redoEdits();
  // Leaves the state as it now is for good.
  void forgetEdits();

 private:
  const Step* currentStep() const;
  void takeStep();
  void enter(const Step& step);
  void enterTrip(const Step& step, Frame& frame);
  void leave();
  void completeStep();

  std::vector<Frame> frames_;
  int depth_ = 0;
  bool hasBegun_ = false;
  bool isFinished_ = false;
  StepObserver* observer_ = nullptr;
};

}  // namespace plateau
