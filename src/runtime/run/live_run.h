#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/parts/planner.h"
#include "runtime/run/evaluator.h"
#include "runtime/run/part_runner.h"

namespace plateau {

// The stretches that a run is to compute in parts.
struct Schedule {
  Trace trace;
  // Those that have yet to begin, last first.
  Planner::Plan waiting;
  std::optional<Stretch> current;
};

// Executes a program. Subgraphs go on a stack of its own, so it can pause between any two steps or parts.
// After a failure, call end.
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

  // A run that holds no more than this never asks for a review.
  static constexpr uint64_t kSmallRunBytes = uint64_t{256} * 1024;
  static constexpr size_t kNoStep = SIZE_MAX;

  // `files` is for a program that reads weights.
  LiveRun(const Program& program, Heap& heap, const Files* files = nullptr);

  void start(const RunInputs& inputs, StepObserver* observer = nullptr);
  // From that step on, nobody knows yet whether the steps fit whole. Once there, and no longer small, the run
  // stops and wantsReview. Until then it follows `schedule`, if there is one.
  void reviewFrom(size_t step, std::unique_ptr<Schedule> schedule = nullptr);
  bool wantsReview() const { return wantsReview_; }
  // True once the results are ready.
  bool advance(Deadline deadline);
  void end();
  Progress progress() const;
  // Whether a dry run can take over: start got all the inputs in, and no stretch is under way.
  bool isBetweenSteps() const { return hasBegun_ && !parts_; }
  // The main routine, and then each subgraph that the run is inside.
  std::span<const Frame> frames() const { return std::span(frames_).first(depth_ + 1); }
  // Gives the heap back all but the live values, which may move.
  void trim();

  // For the old elements of a stream's state that steps have overwritten so far: see UndoLog.
  void undoEdits();
  void redoEdits();
  // Leaves the state as it now is for good.
  void forgetEdits();

 private:
  const Step* currentStep() const;
  void takeStep();
  void takePlannedStep();
  void takeTurn();
  double now() const { return observer_ != nullptr ? observer_->now() : 0; }
  void report(const Step& step, double start);
  void enter(const Step& step);
  void enterTrip(const Step& step, Frame& frame);
  void leave();
  void completeStep();

  Heap& heap_;
  std::vector<Frame> frames_;
  int depth_ = 0;
  bool hasBegun_ = false;
  bool isFinished_ = false;
  StepObserver* observer_ = nullptr;
  // The first step of the main routine that is not simply run.
  size_t plannedFrom_ = kNoStep;
  size_t reviewFrom_ = kNoStep;
  bool wantsReview_ = false;
  std::unique_ptr<Schedule> schedule_;
  std::optional<PartRunner> parts_;
};

}  // namespace plateau
