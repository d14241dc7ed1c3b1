#pragma once

#include <optional>
#include <vector>

#include "runtime/estimate/dry_run.h"

namespace plateau {

// Takes a dry run through one Loop or Scan. It follows the trips one by one as long as it can afford to.
// Where the loop may end at any of them, its results are what all those ends have in common.
class DryLoop {
 public:
  DryLoop(DryRun& run, const Step& step);
  DryLoop(const DryLoop&) = delete;
  DryLoop& operator=(const DryLoop&) = delete;

  void run(DryRun::Frames resumed);

 private:
  void countTrips();
  void mayEndFrom(int64_t trip, Expr::Sources sources);
  bool followTrips(DryRun::Frames resumed);
  bool takeTrip(bool knowsNumber, DryRun::Frames resumed = {});
  void describeBodyInputs(bool knowsNumber);
  bool takeRemainingTripsAtOnce();
  std::vector<Summary> summarizeCarried() const;
  void noteEnd(const std::vector<Summary>& carried);
  void finish();
  void giveUp();

  Slot& output(size_t index) const { return run_.slots_[step_.outputs[index].slot]; }

  DryRun& run_;
  Ledger& ledger_;
  const Step& step_;
  const ControlFlow& control_;
  int64_t trip_ = 0;
  int64_t leastTrips_ = 0;
  int64_t mostTrips_ = 0;
  // What the live run sizes its scan outputs by.
  int64_t announcedTrips_ = 0;
  // The number of trips, as long as only the step's inputs decide it.
  std::optional<Expr> trips_;
  Expr::Sources sources_ = 0;
  bool isLimited_ = false;
  // Every trip leaves the carried shapes as they are.
  bool isSteady_ = false;
  // The carried values at every trip so far at which the loop may have ended.
  std::optional<std::vector<Summary>> ends_;
};

}  // namespace plateau
