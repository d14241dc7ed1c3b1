#include "runtime/estimate/room_check.h"

#include <algorithm>
#include <cstdlib>

namespace plateau {
namespace {

// Dimensions within this fraction of the checked ones are taken to need at most half as much again.
constexpr int kNearFraction = 16;

// The most that data could ask for can be absurd: every box of a detector kept. A heap that is larger than
// the known need by more than this is not worth naming.
constexpr uint64_t kMostSurplus = uint64_t{256} << 20;

}  // namespace

RoomCheck::RoomCheck(const Program& program, std::span<const ValueInfo> declared) : program_(program) {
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

bool RoomCheck::rulesOut(DryRun& dry, const LiveRun& live, uint64_t freeBytes) {
  const Likeness likeness = compareWithChecked(live);
  if (likeness == Likeness::Same && checkedBytes_ <= freeBytes) return false;
  if (likeness == Likeness::Near && checkedBytes_ + checkedBytes_ / 2 <= freeBytes) return false;
  try {
    checkedBytes_ = dry.resume(live, {.data = Premises::Data::Skip, .isQuick = true}).forecast.runBytes;
  } catch (const Error& error) {
    // The run itself reports other faults, so that the first one that it meets is the one named.
    if (error.code == ErrorCode::Limit) throw;
    return false;
  }
  forEachDim(live, [&](size_t position, int32_t dim) { checkedDims_[position] = dim; });
  return checkedBytes_ > freeBytes;
}

RoomCheck::Need RoomCheck::needOf(DryRun& dry, const LiveRun& live) {
  const auto attempt = [&](Premises::Data data) {
    return live.hasBegun() ? dry.resume(live, {.data = data}) : dry.run(live.inputs(), {.data = data});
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
