#include "runtime/estimate/room_check.h"

#include <algorithm>
#include <cstdlib>

#include "memory/pool.h"

namespace plateau {
namespace {

// Dimensions within this fraction of the checked ones are taken to need at most half as much again.
constexpr int kNearFraction = 16;

// The most that data could ask for can be absurd: every box of a detector kept. A heap that is larger than
// the known need by more than this is not worth naming.
constexpr uint64_t kMostSurplus = uint64_t{256} << 20;

// What the rest of the run needs whole, as far as that is quick to tell. Nothing if it has a fault: the run
// itself reports those, so that the first one that it meets is the one named.
std::optional<Findings> glance(DryRun& dry, const LiveRun& live, bool stopsEarly) {
  try {
    return dry.resume(live, {.data = Premises::Data::Skip, .isQuick = true, .stopsEarly = stopsEarly});
  } catch (const Error& error) {
    if (error.code == ErrorCode::Limit) throw;
    return std::nullopt;
  }
}

}  // namespace

RoomCheck::RoomCheck(const Program& program, Heap& heap, std::span<const ValueInfo> declared)
    : program_(program), heap_(heap) {
  size_t dims = 0;
  for (const ValueInfo& info : declared) dims += info.dims.empty() ? limits::kRank : info.dims.rank();
  checkedDims_.resize(dims);
}

template <typename Visit>
void RoomCheck::forEachDim(const LiveRun& live, const Visit& visit) const {
  size_t position = 0;
  for (size_t input = 0; input < program_.main.inputs.size(); ++input) {
    for (const int64_t dim : live.input(input).tensor.shape) visit(position++, static_cast<int32_t>(dim));
  }
}

RoomCheck::Likeness RoomCheck::compareWithChecked(const LiveRun& live) const {
  Likeness likeness = Likeness::Same;
  forEachDim(live, [&](size_t position, int32_t dim) {
    const int32_t checked = checkedDims_[position];
    if (dim == checked) return;
    likeness = std::max(
        likeness, std::abs(dim - checked) <= checked / kNearFraction ? Likeness::Near : Likeness::Other);
  });
  return likeness;
}

bool RoomCheck::admits(DryRun& dry, LiveRun& live) {
  const Likeness likeness = compareWithChecked(live);
  const uint64_t expected = checkedBytes_ + (likeness == Likeness::Near ? checkedBytes_ / 2 : 0);
  if (likeness != Likeness::Other && expected <= freeBytes()) {
    // Other outputs, elements or branches may still need more, which matters once the run is no longer small.
    live.reviewFrom(0);
    return true;
  }
  const std::optional<Findings> whole = glance(dry, live, false);
  if (!whole) return true;
  // A run that may go in parts is always planned from its start, so that its plan does not depend on earlier
  // runs.
  checkedBytes_ = whole->largestBytes > Planner::kLargeBytes / 2 ? kUnchecked : whole->forecast.runBytes;
  forEachDim(live, [&](size_t position, int32_t dim) { checkedDims_[position] = dim; });
  return decide(dry, live, *whole);
}

bool RoomCheck::letsGoOn(DryRun& dry, LiveRun& live) const {
  const std::optional<Findings> whole = glance(dry, live, true);
  live.reviewFrom(LiveRun::kNoStep);
  return !whole || decide(dry, live, *whole);
}

bool RoomCheck::decide(DryRun& dry, LiveRun& live, const Findings& whole) const {
  const bool fitsWhole = whole.forecast.runBytes <= freeBytes();
  if ((!fitsWhole || whole.largestBytes > Planner::kLargeBytes) && planParts(dry, live)) return true;
  live.reviewFrom(whole.knownSteps);
  return fitsWhole;
}

bool RoomCheck::planParts(DryRun& dry, LiveRun& live) const {
  live.trim();
  const uint64_t room = freeBytes();
  const PoolScope tables(heap_, {.isForRun = true});
  try {
    auto schedule = std::make_unique<Schedule>();
    const Trace& trace = schedule->trace;
    const size_t knownSteps =
        dry.resume(live, {.data = Premises::Data::Skip, .trace = &schedule->trace}).knownSteps;
    schedule->current.emplace(trace);
    Planner planner(*schedule->current);
    std::optional<Planner::Plan> plan = planner.plan(room - std::min(room, trace.tableBytes()));
    if (!plan) return false;
    // Beyond what is known, the plan only shows that nothing is bound to fail.
    std::erase_if(*plan,
                  [&](const Stretch::Outline& each) { return trace.firstStep + each.end > knownSteps; });
    schedule->waiting = std::move(*plan);
    live.reviewFrom(knownSteps, std::move(schedule));
    return true;
  } catch (const Error&) {
    // The tables do not fit, or the run has a fault that it will meet for itself.
    return false;
  }
}

uint64_t leastRunBytes(const Trace& trace, bool isPlannedFromStart) {
  Stretch stretch(trace);
  return Planner(stretch).leastBytes() + trace.tableBytes() +
         (isPlannedFromStart ? 0 : LiveRun::kSmallRunBytes);
}

RoomCheck::Need RoomCheck::needOf(DryRun& dry, const LiveRun& live) {
  const auto attemptWith = [&](const Premises& premises) {
    return live.isBetweenSteps() ? dry.resume(live, premises) : dry.run(live.inputs(), premises);
  };
  const auto attempt = [&](Premises::Data data) {
    Findings findings = attemptWith({.data = data});
    uint64_t& bytes = findings.forecast.runBytes;
    if (bytes <= kLeastWorthParts) return findings;
    try {
      Trace trace;
      attemptWith({.data = data, .trace = &trace});
      bytes = std::min(bytes, leastRunBytes(trace, data == Premises::Data::Skip));
    } catch (const Error& error) {
      // A heap that is too full for a trace can still say what a whole run needs.
      if (error.code != ErrorCode::OutOfMemory) throw;
    }
    return findings;
  };
  const Findings certain = attempt(Premises::Data::Skip);
  Need need{std::max(certain.forecast.runBytes, live.peakBytes()), !certain.isPartial};
  if (need.isEnough) return need;
  try {
    need.bytes = std::max(need.bytes, attempt(Premises::Data::Guess).forecast.runBytes);
    const Findings most = attempt(Premises::Data::Bound);
    if (!most.isPartial && most.forecast.runBytes <= need.bytes + kMostSurplus)
      return {std::max(need.bytes, most.forecast.runBytes), true};
  } catch (const Error& error) {
    // Following what data decides takes a little heap, which a full one may not have.
    if (error.code != ErrorCode::OutOfMemory) throw;
  }
  return need;
}

}  // namespace plateau
