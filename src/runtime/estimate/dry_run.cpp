#include "runtime/estimate/dry_run.h"

#include <algorithm>
#include <bit>

#include "runtime/run/stream.h"

namespace plateau {
namespace {

// A dry run never pauses, so one reserve serves every session.
alignas(RunRegion::kAlignment) std::byte reserve[112 * 1024 + Heap::kGuardBytes];

// Loops are followed trip by trip for this many steps, and then as long again with trips that stand
// for many. Past that, what they give is unknown.
constexpr int64_t kLoopSteps = 200'000;
constexpr uint16_t kAllAxes = UINT16_MAX;

void markGuess(Slot& slot) {
  slot.isGuess = true;
  slot.openAxes = kAllAxes;
}

void forgetElements(Slot& slot) {
  slot.hasElements = false;
  slot.tensor.data = nullptr;
}

}  // namespace

DryRun::DryRun(const Program& program)
    : Evaluator(program, std::span(reserve, sizeof reserve - Heap::kGuardBytes), nullptr) {}

DryRun::Need DryRun::run(const RunInputs& inputs, Forecast* forecast) {
  forecast_ = forecast;
  exact_ = true;
  stepsLeft_ = kLoopSteps;
  try {
    begin(inputs);
    for (size_t input = 0; input < inputs.declared.size(); ++input) {
      const Slot& slot = slots_[program_.main.inputs[input]];
      if (slot.isGuess || !slot.hasShape) noteUnbounded(inputs.declared[input].name);
    }
    runRoutine(program_.main, true);
    edges_.finish();
    if (forecast != nullptr) describeResults(*forecast);
  } catch (...) {
    end();
    throw;
  }
  end();
  return {peakBytes(), exact_};
}

void DryRun::describeResults(Forecast& forecast) const {
  forecast.runBytes = peakBytes();
  for (int output = 0; output < std::ssize(program_.main.results); ++output) {
    const Slot& slot = result(output);
    const bool hasRank =
        edges_.inputs().request->wants(output) && slot.hasShape && slot.tensor.type != DataType::Undefined;
    forecast.outputs.push_back({hasRank, slot.openAxes, hasRank ? slot.tensor.shape : Shape{}});
  }
}

void DryRun::noteUnbounded(const std::string& name) {
  constexpr size_t kMostNames = 64;
  exact_ = false;
  if (forecast_ == nullptr || forecast_->unbounded.size() >= kMostNames) return;
  if (!std::ranges::contains(forecast_->unbounded, name)) forecast_->unbounded.push_back(name);
}

void DryRun::runRoutine(const Routine& routine, bool isMain) {
  if (!isMain) stepsLeft_ -= std::ssize(routine.steps) + 1;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    if (!isMain || edges_.isNeeded(index)) runStep(routine.steps[index]);
    slots_.release(routine.steps[index].releases);
  }
}

void DryRun::forgetOutputs(const Step& step) {
  for (const Result& output : step.outputs) {
    Slot& slot = slots_[output.slot];
    slots_.clear(slot);
    slot.hasShape = slot.hasElements = false;
  }
}

void DryRun::runStep(const Step& step) {
  bool hasShapes = true;
  bool hasValues = true;
  bool isGuess = false;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const Slot* slot = slots_.of(step.inputs[input]);
    if (slot == nullptr) continue;
    hasShapes &= slot->hasShape;
    hasValues &= slot->hasElements || !step.op->traits.readsValues.contains(input);
    isGuess |= slot->isGuess;
  }
  if (!hasShapes) return forgetOutputs(step);
  if (step.control != nullptr ? stepsLeft_ < -kLoopSteps : !hasValues) {
    noteUnbounded(step.name);
    return forgetOutputs(step);
  }
  try {
    runKnownStep(step);
  } catch (Error& error) {
    steps_.clearTemporaries();
    for (const Routine& routine : step.subgraphs) slots_.clearRoutine(routine);
    forgetOutputs(step);
    if (error.code == ErrorCode::OutOfMemory) throw;
    if (isGuess) return noteUnbounded(step.name);
    error.locate(step.name, step.opName);
    throw;
  }
  for (const Result& output : step.outputs) {
    if (isGuess) markGuess(slots_[output.slot]);
  }
}

void DryRun::runKnownStep(const Step& step) {
  if (step.control != nullptr)
    return step.control->kind == ControlFlow::Kind::If ? runIf(step) : runLoop(step);
  steps_.run(step);
  if (!steps_.wasOpen()) return;
  noteUnbounded(step.name);
  for (const Result& output : step.outputs) {
    Slot& slot = slots_[output.slot];
    if (slot.openAxes == 0) continue;
    // Going on with one element on each open axis keeps the estimate a lower bound.
    Shape shape = slot.tensor.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((slot.openAxes >> axis & 1) != 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
    }
    slot.tensor = Tensor::contiguous(slot.tensor.type, shape);
    slot.isGuess = true;
    forgetElements(slot);
  }
}

// A branch that rejects these shapes cannot be the one that a successful run takes.
bool DryRun::tryBranch(const Step& step, const Routine& branch) {
  try {
    runRoutine(branch, false);
    return true;
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory) throw;
    slots_.clearRoutine(branch);
    for (const Result& output : step.outputs) slots_.clear(slots_[output.slot]);
    return false;
  }
}

void DryRun::runIf(const Step& step) {
  const auto takeBranch = [&](const Routine& branch) {
    runRoutine(branch, false);
    subgraphs_.leaveBranch(step, branch);
  };
  const Routine& first = step.subgraphs[0];
  const Routine& second = step.subgraphs[1];
  if (const auto condition = scalarIn(*slots_.of(step.inputs[0])))
    return takeBranch(*condition != 0 ? first : second);
  if (!tryBranch(step, first)) return takeBranch(second);
  subgraphs_.leaveBranch(step, first);
  // Only the first branch's shapes are kept, since a real run holds one branch's results.
  for (const Result& output : step.outputs) {
    Slot& slot = slots_[output.slot];
    slots_.region().release(std::exchange(slot.buffer, nullptr));
    forgetElements(slot);
  }
  if (!tryBranch(step, second)) return takeBranch(first);
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    mergeBranch(slots_[step.outputs[output].slot], *slots_.of(second.results[output]), step);
  }
  slots_.clearRoutine(second);
  for (const Result& output : step.outputs) {
    Slot& slot = slots_[output.slot];
    if (slot.hasShape) slot.buffer = slots_.region().account(slot.tensor.bytes());
  }
}

// Leaves in `first` a shape that is as large as both.
void DryRun::mergeBranch(Slot& first, const Slot& second, const Step& step) {
  first.hasShape &= second.hasShape;
  first.isGuess |= second.isGuess;
  first.openAxes |= second.openAxes;
  first.state = -1;
  if (!first.hasShape) return;
  Tensor& merged = first.tensor;
  if (merged.rank() != second.tensor.rank() || merged.type != second.tensor.type) {
    noteUnbounded(step.name);
    first.hasShape = false;
    return;
  }
  if (merged.shape == second.tensor.shape) {
    if (merged.isContiguous()) merged.strides = second.tensor.strides;
    return;
  }
  first.isGuess = true;
  for (int axis = 0; axis < merged.rank(); ++axis) {
    if (merged.shape[axis] != second.tensor.shape[axis]) first.openAxes |= 1U << axis;
  }
  // Where each is larger on another axis, what follows could need more for either.
  const auto covers = [](const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), std::greater_equal<>());
  };
  if (second.tensor.count() > merged.count()) {
    if (!covers(second.tensor.shape, merged.shape)) noteUnbounded(step.name);
    merged = second.tensor;
    merged.data = nullptr;
  } else if (!covers(merged.shape, second.tensor.shape)) {
    noteUnbounded(step.name);
  }
}

void DryRun::runLoop(const Step& step) {
  bool knowsBound = true;
  for (size_t input = 0; input < std::min<size_t>(step.control->firstCarriedInput(), step.inputs.size());
       ++input) {
    const Slot* slot = slots_.of(step.inputs[input]);
    knowsBound &= slot == nullptr || scalarIn(*slot).has_value();
  }
  const int64_t mostTrips = subgraphs_.beginLoop(step);
  std::optional<bool> goesOn = true;
  int64_t trip = 0;
  for (; knowsBound && goesOn == true && trip < mostTrips && stepsLeft_ > 0; ++trip) {
    subgraphs_.enterTrip(step, trip, mostTrips);
    runRoutine(step.subgraphs[0], false);
    goesOn = subgraphs_.leaveTrip(step, trip, mostTrips);
  }
  if (goesOn == false || trip == mostTrips) return subgraphs_.endLoop(step, trip);
  runTripsBlindly(step, trip, mostTrips, knowsBound && goesOn.has_value());
}

uint64_t DryRun::hashCarried(const Step& step) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t value) { hash = (hash ^ value) * 0x100000001B3 + 1; };
  for (int carried = 0; carried < step.control->carriedCount; ++carried) {
    const Slot& slot = slots_[step.outputs[carried].slot];
    mix(slot.hasShape ? slot.tensor.rank() : -1);
    if (!slot.hasShape) continue;
    for (const int64_t dim : slot.tensor.shape) mix(dim);
  }
  return hash;
}

// The rest of a loop, with no knowledge of the trip's number or the carried elements. If the carried
// shapes stay as they are, such a trip needs what any trip needs. Only trips at which scan outputs
// grow are visited.
void DryRun::runTripsBlindly(const Step& step, int64_t trip, int64_t mostTrips, bool knowsBound) {
  const uint64_t shapes = hashCarried(step);
  bool isSteady = true;
  bool knowsTrips = knowsBound && mostTrips <= limits::kElements;
  // Twice, since the first trip may hold less than later ones.
  for (int visits = 0; trip < mostTrips && (knowsTrips || visits < 2); ++visits) {
    for (int carried = 0; carried < step.control->carriedCount; ++carried)
      forgetElements(slots_[step.outputs[carried].slot]);
    subgraphs_.enterTrip(step, std::nullopt, mostTrips);
    runRoutine(step.subgraphs[0], false);
    knowsTrips &= subgraphs_.leaveTrip(step, trip, mostTrips) == true;
    isSteady &= hashCarried(step) == shapes;
    knowsTrips &= isSteady;
    ++trip;
    if (knowsTrips && visits % 2 == 1)
      trip = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(trip)));
  }
  subgraphs_.endLoop(step, knowsTrips ? mostTrips : 1);
  for (int output = 0; output < std::ssize(step.outputs); ++output) {
    Slot& slot = slots_[step.outputs[output].slot];
    const int scanned = output - step.control->carriedCount;
    forgetElements(slot);
    if (isSteady && (scanned < 0 || knowsTrips)) continue;
    noteUnbounded(step.name);
    slot.isGuess = true;
    if (!isSteady) slot.openAxes = kAllAxes;
    if (scanned >= 0 && slot.hasShape) {
      slot.openAxes |= 1U << normalizeAxis(step.control->scanOutputs[scanned].axis, slot.tensor.rank());
    }
  }
}

}  // namespace plateau
