#pragma once

#include <vector>

#include "runtime/estimate/dry_run.h"

namespace plateau {

// A run that needs no more than this whole gains nothing from parts, whose tables take room too.
inline constexpr uint64_t kLeastWorthParts = 2 * LiveRun::kSmallRunBytes;

// The room in which the traced run succeeds in parts. Unless it is planned from just where the trace starts,
// it may begin some values whole while it is small.
uint64_t leastRunBytes(const Trace& trace, bool isPlannedFromStart);

// Says whether a live run can fit, and has it go in parts where that is needed or faster. If nothing fits,
// says what the run needs.
class RoomCheck {
 public:
  struct Need {
    uint64_t bytes;
    // If not, `bytes` is a lower bound.
    bool isEnough;
  };

  RoomCheck(const Program& program, Heap& heap, std::span<const ValueInfo> declared);

  // For a run that has its inputs and has computed nothing. False if their shapes show that it cannot fit.
  // It costs next to nothing for inputs like the last ones, and never calls the general allocator.
  bool admits(DryRun& dry, LiveRun& live);
  // The same for a run that wantsReview.
  bool letsGoOn(DryRun& dry, LiveRun& live) const;
  // The least that the rest of a run needs, by all that it has computed so far. Throws the error that the run
  // would meet later, if there is one, since a larger heap would not cure that.
  static Need needOf(DryRun& dry, const LiveRun& live);

 private:
  static constexpr uint64_t kUnchecked = UINT64_MAX / 2;
  enum class Likeness : uint8_t { Same, Near, Other };

  uint64_t freeBytes() const { return heap_.spanBytes() + heap_.largestFreeBytes(); }
  bool decide(DryRun& dry, LiveRun& live, const Findings& whole) const;
  bool planParts(DryRun& dry, LiveRun& live) const;
  Likeness compareWithChecked(const LiveRun& live) const;
  template <typename Visit>
  void forEachDim(const LiveRun& live, const Visit& visit) const;

  const Program& program_;
  Heap& heap_;
  // The input dimensions of the last run that was checked, and what it needed whole.
  std::vector<int32_t> checkedDims_;
  uint64_t checkedBytes_ = kUnchecked;
};

}  // namespace plateau
