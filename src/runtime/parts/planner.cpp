#include "runtime/parts/planner.h"

#include <algorithm>
#include <bit>

namespace plateau {
namespace {

// Parts are sized by the heaviest value along their dimension. Above the first figure they gain nothing.
// Below the second a run slows down for little room, so no estimate counts on that, though a run will go
// lower if it must.
constexpr uint64_t kRoomyPartBytes = uint64_t{4} << 20;
constexpr uint64_t kSmallPartBytes = uint64_t{128} << 10;

}  // namespace

Planner::Planner(Stretch& stretch)
    : trace_(stretch.trace()), stretch_(stretch), arrivals_(trace_.steps.size() + 2) {}

void Planner::arrive(size_t position, const Stretch::Outline& by, uint64_t bytes, double cost) {
  if (bytes > room_) return;
  const Arrival& from = arrivals_[by.first];
  const Arrival arrival{std::max(from.peakBytes, bytes), from.cost + cost, by};
  Arrival& best = arrivals_[position];
  const bool isBetter = goal_ == Goal::LeastTime && best.peakBytes != UINT64_MAX
                            ? arrival.cost < best.cost
                            : arrival.peakBytes < best.peakBytes;
  if (!isBetter) return;
  best = arrival;
  if (goal_ == Goal::LeastMemory && &best == &arrivals_.back()) room_ = best.peakBytes - 1;
}

void Planner::tryStretches(const Stretch::Outline& start) {
  stretch_.restart(start);
  while (stretch_.extend() && stretch_.lastingBytes() <= room_) {
    const Arrival& best = arrivals_.back();
    const bool isTooSlow = arrivals_[start.first].cost + stretch_.overheadBytes() >= best.cost;
    if (goal_ == Goal::LeastTime && best.peakBytes <= room_ && isTooSlow) return;
    const double cost = stretch_.overheadBytes() + 2 * static_cast<double>(stretch_.wholeBytes());
    if (stretch_.endsRun()) arrive(arrivals_.size() - 1, stretch_.outline(), stretch_.bytes(), cost);
    if (stretch_.canEnd()) arrive(stretch_.outline().end, stretch_.outline(), stretch_.bytes(), cost);
  }
}

void Planner::search(Goal goal, uint64_t partBytes, uint64_t room) {
  goal_ = goal;
  room_ = room;
  std::ranges::fill(arrivals_, Arrival{});
  arrivals_[0].peakBytes = 0;
  const int count = static_cast<int>(trace_.steps.size());
  for (int position = 0; position <= count; ++position) {
    if (arrivals_[position].peakBytes > room_) continue;
    const Stretch::Outline whole{position, position + 1, Trace::kNone, 0};
    if (position == count) return arrive(count + 1, whole, trace_.endBytes, 0);
    const Trace::Step& step = trace_.steps[position];
    arrive(position + 1, whole, step.peakBytes,
           step.madeBytes > kLargeBytes ? static_cast<double>(step.madeBytes) : 0);
    for (int way = 0; way < std::ssize(step.ways); ++way) {
      const uint64_t heaviest =
          trace_.heaviestBytes[trace_.dimensionOf(step.outputs[0], step.ways[way].axis)];
      const auto length = static_cast<uint64_t>(Stretch::lengthOf(trace_, position, way));
      const uint64_t rows = std::bit_floor(std::max<uint64_t>(length * partBytes / heaviest, 1));
      if (rows < length) tryStretches({position, position, way, static_cast<int64_t>(rows)});
    }
  }
}

uint64_t Planner::leastBytes() {
  search(Goal::LeastMemory, kSmallPartBytes, UINT64_MAX - 1);
  return arrivals_.back().peakBytes;
}

// Powers of two keep rows whole at every scale of a network, and so do their halfway points from 12 on.
void Planner::enlargeParts(Stretch::Outline& outline) {
  const int64_t length = Stretch::lengthOf(trace_, outline.first, outline.way);
  for (Stretch::Outline larger = outline; true;) {
    const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(larger.rows)));
    larger.rows += power < 8 ? power : power / 2;
    if (larger.rows >= length || !stretch_.become(larger) || stretch_.largestPartBytes() > kRoomyPartBytes)
      return;
    if (stretch_.bytes() <= room_) outline = larger;
  }
}

std::optional<Planner::Plan> Planner::plan(uint64_t room) {
  const auto fits = [&](uint64_t partBytes) {
    search(Goal::LeastTime, partBytes, room);
    return arrivals_.back().peakBytes <= room;
  };
  // A search takes up to milliseconds, so the sizes are few. Each stretch then gets the largest that fits.
  constexpr uint64_t kSizes[] = {kRoomyPartBytes,
                                 kRoomyPartBytes / 8,
                                 kSmallPartBytes,
                                 kSmallPartBytes / 2,
                                 kSmallPartBytes / 4,
                                 kSmallPartBytes / 16,
                                 0};
  if (std::ranges::none_of(kSizes, fits)) return std::nullopt;
  Plan plan;
  for (size_t position = arrivals_.size() - 1; position > 0; position = arrivals_[position].last.first) {
    if (arrivals_[position].last.way != Trace::kNone) plan.push_back(arrivals_[position].last);
  }
  for (Stretch::Outline& outline : plan) enlargeParts(outline);
  return plan;
}

}  // namespace plateau
