#pragma once

#include <vector>

#include "runtime/estimate/dry_run.h"

namespace plateau {

// Says whether a live run can fit, and what it needs if it does not.
class RoomCheck {
 public:
  struct Need {
    uint64_t bytes;
    // If not, `bytes` is a lower bound.
    bool isEnough;
  };

  RoomCheck(const Program& program, std::span<const ValueInfo> declared);

  // For a run that has its inputs and has computed nothing. True if their shapes show that it needs more
  // than `freeBytes`. It allocates nothing, and costs next to nothing for inputs like the last ones.
  bool rulesOut(DryRun& dry, const LiveRun& live, uint64_t freeBytes);
  // What the whole of a run needs, by all that it has computed so far. Throws the error that the run would
  // meet later, if there is one, since a larger heap would not cure that.
  static Need needOf(DryRun& dry, const LiveRun& live);

 private:
  enum class Likeness : uint8_t { Same, Near, Other };

  Likeness compareWithChecked(const LiveRun& live) const;
  template <typename Visit>
  void forEachDim(const LiveRun& live, const Visit& visit) const;

  const Program& program_;
  // The input dimensions of the last run that was checked, and what it needed.
  std::vector<int32_t> checkedDims_;
  uint64_t checkedBytes_ = UINT64_MAX / 2;
};

}  // namespace plateau
