#include "runtime/estimate/dry_loop.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace plateau {
namespace {

constexpr int64_t kEndless = INT64_MAX;
constexpr int64_t kMostHopefulSteps = 30'000;
// How often the carried values may be widened before they count as growing for ever.
constexpr int kMostWidenings = 3;

// Makes `steady` also hold for `next`, and returns whether that changed it. A dimension that differs is
// freed down to 0 at once, so that one which only shrinks settles.
bool widen(Summary& steady, const Summary& next, uint16_t& freedAxes) {
  const Summary before = steady;
  if (!steady.include(next) || !steady.hasShape) return before.hasShape;
  SymbolicTensor& tensor = steady.tensor;
  tensor.forgetElements();
  bool changed = steady.heldBytes != before.heldBytes || tensor.fillsBuffer != before.tensor.fillsBuffer ||
                 tensor.layout != before.tensor.layout;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Expr& old = before.tensor.dims[axis];
    Expr& dim = tensor.dims[axis];
    if (old == next.tensor.dims[axis] || ((freedAxes >> axis & 1) != 0 && dim.most() <= old.most())) {
      dim = old;
      continue;
    }
    dim = Expr::unknown(0, dim.most(), dim.sources());
    freedAxes |= 1U << axis;
    changed = true;
  }
  return changed;
}

}  // namespace

DryLoop::DryLoop(DryRun& run, const Step& step)
    : run_(run), ledger_(*run.ledger_), step_(step), control_(*step.control) {}

void DryLoop::run(DryRun::Frames resumed) {
  if (resumed.empty()) {
    countTrips();
  } else {
    trip_ = resumed[0].trip;
    leastTrips_ = mostTrips_ = announcedTrips_ = resumed[0].mostTrips;
  }
  if (followTrips(resumed)) return finish();
  giveUp();
}

void DryLoop::countTrips() {
  SlotTable& slots = run_.slots_;
  const auto inputAt = [&](size_t index) {
    return index < step_.inputs.size() ? slots.of(step_.inputs[index]) : nullptr;
  };
  const auto isOpen = [&](size_t index) { return inputAt(index) != nullptr && !scalarIn(*inputAt(index)); };
  const bool isLoop = control_.kind == ControlFlow::Kind::Loop;
  const bool hasOpenCount = isLoop && isOpen(0);
  const bool hasOpenCondition = isLoop && isOpen(1);
  leastTrips_ = mostTrips_ = announcedTrips_ = run_.subgraphs_.beginLoop(step_);
  if (run_.skipsData()) {
    if (hasOpenCount || hasOpenCondition) leastTrips_ = 0;
    return;
  }
  if (hasOpenCount && mostTrips_ > 0) trips_ = max(SymbolicSlots::scalar(*inputAt(0)), 0);
  if (const Slot* scanned = isLoop ? nullptr : inputAt(control_.carriedCount);
      scanned != nullptr && scanned->symbolic != nullptr)
    trips_ = scanned->symbolic->dims[normalizeAxis(control_.scanInputs[0].axis, scanned->tensor.rank())];
  if (trips_) {
    const bool isBounded = trips_->most() < limits::kElements;
    if (isBounded) mostTrips_ = announcedTrips_ = std::min(mostTrips_, static_cast<int64_t>(trips_->most()));
    mayEndFrom(static_cast<int64_t>(std::min<double>(trips_->least(), limits::kElements)), trips_->sources());
  }
  if (!hasOpenCondition) return;
  trips_.reset();
  mayEndFrom(0, SymbolicSlots::scalar(*inputAt(1)).sources());
}

void DryLoop::mayEndFrom(int64_t trip, Expr::Sources sources) {
  const bool isNewlyData = (sources & ~sources_ & Expr::kData) != 0;
  sources_ |= sources;
  if (!isLimited_) leastTrips_ = std::min({leastTrips_, mostTrips_, trip});
  if (!isNewlyData) return;
  const double most = mostTrips_ == kEndless ? kUnlimited : static_cast<double>(mostTrips_);
  if (const Expr* limit = ledger_.offer(Expr::unknown(0, most, sources_), step_, 0)) {
    isLimited_ = true;
    trips_.reset();
    sources_ |= limit->sources();
    mostTrips_ = std::clamp(static_cast<int64_t>(limit->most()), std::min(trip, mostTrips_), mostTrips_);
    leastTrips_ = std::clamp(static_cast<int64_t>(limit->least()), std::min(trip, mostTrips_), mostTrips_);
    if (announcedTrips_ == kEndless && step_.isCounted) announcedTrips_ = mostTrips_;
  } else if (ledger_.premises.data == Premises::Data::Guess) {
    // Two, since the first trip may hold less than later ones.
    trips_.reset();
    mostTrips_ = announcedTrips_ = std::min(mostTrips_, trip + 2);
  }
}

// False if the loop cannot be bounded.
bool DryLoop::followTrips(DryRun::Frames resumed) {
  const int64_t stepsPerTrip = std::ssize(step_.subgraphs[0].steps) + 1;
  while (trip_ < mostTrips_) {
    const bool mayEnd = trip_ >= leastTrips_;
    // A condition that only shapes decide is false by the largest of them, though there may be no count.
    const bool endsByShapes = (sources_ & Expr::kData) == 0 && trip_ < kMostHopefulSteps / stepsPerTrip;
    const bool canAfford =
        mayEnd && !endsByShapes ? mostTrips_ - trip_ <= run_.stepsLeft_ / stepsPerTrip : run_.stepsLeft_ > 0;
    if (run_.skipsData() && (mayEnd || !canAfford)) return false;
    if (mayEnd) noteEnd(summarizeCarried());
    try {
      if (!canAfford && resumed.empty()) return takeRemainingTripsAtOnce();
      if (!takeTrip(true, std::exchange(resumed, {}))) mostTrips_ = trip_;
    } catch (const Error& error) {
      // No run gets through this trip, so those that succeed have ended before it.
      if (error.code != ErrorCode::InvalidInput || !ends_) throw;
      run_.slots_.clearRoutine(step_.subgraphs[0]);
      mostTrips_ = trip_;
      return true;
    }
  }
  if (ends_) noteEnd(summarizeCarried());
  return true;
}

// Returns false if the loop certainly ends after it.
bool DryLoop::takeTrip(bool knowsNumber, DryRun::Frames resumed) {
  const Routine& body = step_.subgraphs[0];
  if (resumed.empty() || !resumed[0].isEntered) {
    run_.subgraphs_.enterTrip(step_, knowsNumber ? std::optional(trip_) : std::nullopt, announcedTrips_);
    describeBodyInputs(knowsNumber);
    resumed = {};
  }
  ++ledger_.loopDepth;
  try {
    run_.runRoutine(body, resumed);
  } catch (...) {
    --ledger_.loopDepth;
    throw;
  }
  --ledger_.loopDepth;
  const Slot* condition =
      control_.kind == ControlFlow::Kind::Loop ? run_.slots_.of(body.results[0]) : nullptr;
  const Expr::Sources sources =
      condition != nullptr && condition->symbolic != nullptr ? condition->symbolic->sources() : Expr::kData;
  const std::optional<bool> goesOn = run_.subgraphs_.leaveTrip(step_, trip_++, announcedTrips_);
  if (goesOn == true || step_.isCounted) return true;
  trips_.reset();
  if (goesOn == false) return false;
  if (run_.skipsData()) {
    leastTrips_ = std::min(leastTrips_, trip_);
  } else {
    mayEndFrom(trip_, sources);
  }
  return true;
}

// SubgraphEdges has given the body the largest shapes. This adds what else they can be.
void DryLoop::describeBodyInputs(bool knowsNumber) {
  const Routine& body = step_.subgraphs[0];
  if (control_.kind == ControlFlow::Kind::Loop && !knowsNumber &&
      !std::ranges::contains(body.unusedInputs, body.inputs[0])) {
    SymbolicTensor number = SymbolicTensor::withDims(DataType::Int64, {});
    const double most = mostTrips_ == kEndless ? kUnlimited : static_cast<double>(mostTrips_ - 1);
    number.elements = {Expr::unknown(0, most, sources_)};
    run_.symbols_.assign(run_.slots_[body.inputs[0]], std::move(number));
  }
  for (size_t scanned = 0; scanned < control_.scanInputs.size(); ++scanned) {
    Slot& slice = run_.slots_[body.inputs[control_.carriedCount + scanned]];
    if (slice.symbolic == nullptr) continue;
    SymbolicTensor tensor = *slice.symbolic;
    const Layout::Certainty certainty = tensor.layout.certainty;
    tensor.dims.erase(tensor.dims.begin() + normalizeAxis(control_.scanInputs[scanned].axis, tensor.rank()));
    tensor.elementBounds = tensor.anyElement();
    tensor.elements.clear();
    tensor.fillsBuffer = false;
    tensor.layout =
        certainty == Layout::Certainty::Unknown ? Layout::unknown(tensor.rank()) : Layout::of(slice.tensor);
    tensor.layout.doubt(tensor.layout.gaps != 0 ? Layout::Certainty::GapsMayClose : certainty);
    run_.symbols_.assign(slice, std::move(tensor));
  }
}

std::vector<Summary> DryLoop::summarizeCarried() const {
  std::vector<Summary> carried;
  carried.reserve(control_.carriedCount);
  for (int index = 0; index < control_.carriedCount; ++index)
    carried.push_back(SymbolicSlots::summarize(output(index)));
  return carried;
}

void DryLoop::noteEnd(const std::vector<Summary>& carried) {
  if (!ends_) ends_ = carried;
  for (size_t index = 0; index < carried.size(); ++index) {
    Summary& end = (*ends_)[index];
    ledger_.findings.boundsData |=
        (sources_ & Expr::kData) != 0 && end.tensor.dims != carried[index].tensor.dims;
    if (!end.include(carried[index])) ledger_.blame(step_.name, sources_);
  }
}

// Looks for a description of the carried values that a trip leaves as it is, whatever its number and their
// elements. One such trip then stands for all the rest, but for those at which the scan outputs grow.
bool DryLoop::takeRemainingTripsAtOnce() {
  std::vector<Summary> steady = summarizeCarried();
  std::vector<uint16_t> freedAxes(steady.size());
  for (Summary& summary : steady) summary.tensor.forgetElements();
  const auto takeAnyTrip = [&] {
    for (size_t index = 0; index < steady.size(); ++index)
      run_.symbols_.restore(output(index), steady[index]);
    trip_ = std::min(trip_, mostTrips_ - 1);
    if (!takeTrip(false)) mostTrips_ = trip_;
  };
  for (int widenings = 0;; ++widenings) {
    takeAnyTrip();
    bool changed = false;
    for (size_t index = 0; index < steady.size(); ++index)
      changed |= widen(steady[index], SymbolicSlots::summarize(output(index)), freedAxes[index]);
    if (!changed) break;
    if (widenings == kMostWidenings) return false;
  }
  if (std::ranges::any_of(steady, [](const Summary& summary) { return !summary.hasShape; })) return false;
  isSteady_ = true;
  noteEnd(steady);
  if (!control_.scanOutputs.empty()) {
    if (mostTrips_ > limits::kElements) return false;
    while (trip_ < mostTrips_) {
      trip_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(trip_)));
      takeAnyTrip();
    }
    takeAnyTrip();
  }
  trip_ = mostTrips_;
  return true;
}

void DryLoop::finish() {
  for (int index = 0; ends_ && index < control_.carriedCount; ++index)
    run_.symbols_.restore(output(index), (*ends_)[index]);
  leastTrips_ = std::min(leastTrips_, trip_);
  const bool variesInTrips = leastTrips_ < trip_;
  if (variesInTrips && !trips_)
    trips_ = Expr::unknown(static_cast<double>(leastTrips_), static_cast<double>(trip_), sources_);
  run_.subgraphs_.endLoop(step_, trip_);
  for (size_t scanned = 0; scanned < control_.scanOutputs.size(); ++scanned) {
    Slot& stack = output(control_.carriedCount + scanned);
    ledger_.findings.boundsData |= (sources_ & Expr::kData) != 0;
    if (!stack.hasShape || (stack.symbolic == nullptr && !variesInTrips)) continue;
    const int axis = normalizeAxis(control_.scanOutputs[scanned].axis, stack.tensor.rank());
    // Until now, the stack's description has been that of one element.
    const SymbolicTensor* element = std::exchange(stack.symbolic, nullptr);
    SymbolicTensor tensor = SymbolicTensor::of(stack.tensor);
    for (int from = 0; element != nullptr && from < element->rank(); ++from)
      tensor.dims[from < axis ? from : from + 1] = element->dims[from];
    if (variesInTrips) tensor.dims[axis] = trips_->within(0, static_cast<double>(trip_)).without(Expr::kData);
    run_.symbols_.assign(stack, std::move(tensor));
  }
}

void DryLoop::giveUp() {
  ledger_.blame(step_.name, sources_);
  if (run_.skipsData()) return run_.forgetOutputs(step_);
  run_.subgraphs_.endLoop(step_, std::min<int64_t>(trip_, 1));
  for (size_t index = 0; index < step_.outputs.size(); ++index) {
    Slot& slot = output(index);
    const int scanned = static_cast<int>(index) - control_.carriedCount;
    if (scanned < 0 && isSteady_) run_.symbols_.restore(slot, (*ends_)[index]);
    if (!slot.hasShape || (scanned < 0 && isSteady_)) continue;
    const bool keepsOtherAxes = scanned >= 0 && slot.symbolic == nullptr;
    slot.openAxes |= keepsOtherAxes
                         ? 1U << normalizeAxis(control_.scanOutputs[scanned].axis, slot.tensor.rank())
                         : UINT16_MAX;
    slot.symbolic = nullptr;
    slot.isGuess = true;
    slot.hasElements = false;
    slot.tensor.data = nullptr;
  }
}

}  // namespace plateau
