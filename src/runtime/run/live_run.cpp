#include "runtime/run/live_run.h"

#include "memory/undo_log.h"

namespace plateau {

LiveRun::LiveRun(const Program& program, Heap& heap, const Files* files)
    : Evaluator(program, heap, files), frames_(program.depth + 1) {}

void LiveRun::start(const RunInputs& inputs, StepObserver* observer) {
  observer_ = observer;
  depth_ = 0;
  isFinished_ = false;
  frames_[0] = {&program_.main};
  hasBegun_ = false;
  begin(inputs);
  hasBegun_ = true;
}

Progress LiveRun::progress() const {
  return {static_cast<int>(frames_[0].next), static_cast<int>(program_.main.steps.size())};
}

// The step in progress, or the one whose subgraph has just ended.
const Step* LiveRun::currentStep() const {
  for (int depth = depth_; depth >= 0; --depth) {
    const Frame& frame = frames_[depth];
    if (frame.isEntered && frame.next < frame.routine->steps.size()) return &frame.routine->steps[frame.next];
  }
  return nullptr;
}

bool LiveRun::advance(Deadline deadline) {
  if (isFinished_) return true;
  try {
    while (depth_ > 0 || frames_[0].next < program_.main.steps.size()) {
      takeStep();
      if (deadline.hasPassed()) return false;
    }
  } catch (Error& error) {
    const Step* step = currentStep();
    if (step != nullptr) error.locate(step->name, step->opName);
    if (step != nullptr && step->control == nullptr && error.code == ErrorCode::OutOfMemory) steps_.retreat();
    throw;
  }
  edges_.finish();
  isFinished_ = true;
  return true;
}

void LiveRun::takeStep() {
  const Frame& frame = frames_[depth_];
  if (frame.next == frame.routine->steps.size()) return leave();
  const Step& step = frame.routine->steps[frame.next];
  if (depth_ == 0 && !edges_.isNeeded(frame.next)) return completeStep();
  if (step.control != nullptr) return enter(step);
  if (observer_ != nullptr) observer_->beforeStep();
  steps_.run(step);
  if (observer_ != nullptr) observer_->afterStep(step.name, step.opName, steps_.heldBytes());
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
