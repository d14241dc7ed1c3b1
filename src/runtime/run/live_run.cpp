#include "runtime/run/live_run.h"

#include "memory/pool.h"
#include "memory/undo_log.h"

namespace plateau {

LiveRun::LiveRun(const Program& program, Heap& heap, const Files* files)
    : Evaluator(program, heap, files), heap_(heap), frames_(program.depth + 1) {}

void LiveRun::start(const RunInputs& inputs, StepObserver* observer) {
  observer_ = observer;
  depth_ = 0;
  isFinished_ = false;
  frames_[0] = {&program_.main};
  hasBegun_ = false;
  begin(inputs);
  hasBegun_ = true;
}

void LiveRun::end() {
  parts_.reset();
  reviewFrom(kNoStep);
  Evaluator::end();
}

void LiveRun::reviewFrom(size_t step, std::unique_ptr<Schedule> schedule) {
  wantsReview_ = false;
  plannedFrom_ = reviewFrom_ = step;
  schedule_ = schedule && !schedule->waiting.empty() ? std::move(schedule) : nullptr;
  if (schedule_) plannedFrom_ = schedule_->trace.firstStep + schedule_->waiting.back().first;
}

Progress LiveRun::progress() const {
  const auto first = static_cast<double>(parts_ ? parts_->first() : frames_[0].next);
  const double inParts = parts_ ? (static_cast<double>(parts_->end()) - first) * parts_->fractionDone() : 0;
  return {first + inParts, static_cast<int>(program_.main.steps.size())};
}

// The step in progress, or the one whose subgraph has just ended.
const Step* LiveRun::currentStep() const {
  if (parts_ && frames_[0].next == parts_->end()) return parts_->nextStep();
  for (int depth = depth_; depth >= 0; --depth) {
    const Frame& frame = frames_[depth];
    if (frame.isEntered && frame.next < frame.routine->steps.size()) return &frame.routine->steps[frame.next];
  }
  return nullptr;
}

bool LiveRun::advance(Deadline deadline) {
  if (isFinished_) return true;
  try {
    while (depth_ > 0 || frames_[0].next < program_.main.steps.size() || parts_) {
      depth_ == 0 && frames_[0].next >= plannedFrom_ ? takePlannedStep() : takeStep();
      if (wantsReview_ || deadline.hasPassed()) return false;
    }
  } catch (Error& error) {
    const Step* step = currentStep();
    if (step != nullptr) error.locate(step->name, step->opName);
    const bool isWhole = depth_ > 0 || !schedule_ || frames_[0].next < plannedFrom_;
    if (step != nullptr && step->control == nullptr && isWhole && error.code == ErrorCode::OutOfMemory)
      steps_.retreat();
    throw;
  }
  edges_.finish();
  isFinished_ = true;
  return true;
}

void LiveRun::report(const Step& step, double start) {
  if (observer_ != nullptr) observer_->afterStep(step.name, step.opName, now() - start, steps_.heldBytes());
}

void LiveRun::takePlannedStep() {
  const size_t position = frames_[0].next;
  if (schedule_ && !parts_) {
    schedule_->current->become(schedule_->waiting.back());
    schedule_->waiting.pop_back();
    trim();
    const PoolScope tables(heap_, {.isForRun = true});
    parts_.emplace(*schedule_->current, program_.main, slots_, steps_);
  }
  if (parts_ && position == parts_->end()) return takeTurn();
  if (parts_) return parts_->defer(position) ? completeStep() : takeStep();

  const Step& step = program_.main.steps[position];
  if (step.control != nullptr || !edges_.isNeeded(position)) return takeStep();
  const double start = now();
  wantsReview_ = !steps_.tryToRunWithin(step, kSmallRunBytes);
  if (wantsReview_) return;
  report(step, start);
  completeStep();
}

void LiveRun::takeTurn() {
  parts_->takeTurn(observer_);
  if (parts_->nextStep() != nullptr) return;
  parts_.reset();
  reviewFrom(reviewFrom_, std::move(schedule_));
}

void LiveRun::takeStep() {
  const Frame& frame = frames_[depth_];
  if (frame.next == frame.routine->steps.size()) return leave();
  const Step& step = frame.routine->steps[frame.next];
  if (depth_ == 0 && !edges_.isNeeded(frame.next)) return completeStep();
  if (step.control != nullptr) return enter(step);
  const double start = now();
  steps_.run(step);
  report(step, start);
  completeStep();
}

void LiveRun::completeStep() {
  Frame& frame = frames_[depth_];
  slots_.release(frame.routine->steps[frame.next++].releases);
}

void LiveRun::enter(const Step& step) {
  if (step.control->kind == ControlFlow::Kind::If) {
    const bool condition = scalarIn(*slots_.of(step.inputs[0])) != 0;
    frames_[++depth_] = {&step.subgraphs[condition ? 0 : 1]};
    return;
  }
  const int64_t mostTrips = subgraphs_.beginLoop(step);
  if (mostTrips == 0) {
    subgraphs_.endLoop(step, 0);
    return completeStep();
  }
  enterTrip(step, frames_[++depth_] = {step.subgraphs.data(), 0, 0, mostTrips});
}

void LiveRun::enterTrip(const Step& step, Frame& frame) {
  frame.next = 0;
  frame.isEntered = false;
  subgraphs_.enterTrip(step, frame.trip, frame.mostTrips);
  frame.isEntered = true;
}

void LiveRun::leave() {
  Frame& frame = frames_[depth_];
  const Frame& outer = frames_[depth_ - 1];
  const Step& step = outer.routine->steps[outer.next];
  if (step.control->kind == ControlFlow::Kind::If) {
    subgraphs_.leaveBranch(step, *frame.routine);
  } else {
    const bool goesOn = subgraphs_.leaveTrip(step, frame.trip, frame.mostTrips) == true;
    if (++frame.trip < frame.mostTrips && goesOn) return enterTrip(step, frame);
    subgraphs_.endLoop(step, frame.trip);
  }
  --depth_;
  completeStep();
}

void LiveRun::undoEdits() {
  for (int index = 0; index < program_.undoLogs; ++index) {
    if (std::byte* log = slots_.undoLog(index).tensor.data) UndoLog(log).undo();
  }
}

void LiveRun::redoEdits() {
  for (int index = 0; index < program_.undoLogs; ++index) {
    if (std::byte* log = slots_.undoLog(index).tensor.data) UndoLog(log).redo();
  }
}

void LiveRun::forgetEdits() {
  for (int index = 0; index < program_.undoLogs; ++index) slots_.clear(slots_.undoLog(index));
}

void LiveRun::trim() {
  slots_.compact();
  slots_.region().trim();
}

}  // namespace plateau
