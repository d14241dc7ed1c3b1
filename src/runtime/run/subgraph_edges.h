#pragma once

#include <optional>

#include "runtime/run/slot_table.h"

namespace plateau {

// How values enter and leave the subgraphs of If, Loop and Scan. Between trips, the step's own output
// slots hold the carried values and the scan outputs so far, and the body holds nothing.
class SubgraphEdges {
 public:
  SubgraphEdges(const Program& program, SlotTable& slots) : program_(program), slots_(slots) {}

  // Gives a new run its allowance of trips.
  void begin() { tripsLeft_ = program_.maxLoopTrips; }
  void follow(const SubgraphEdges& other) { tripsLeft_ = other.tripsLeft_; }

  void leaveBranch(const Step& step, const Routine& branch);
  // Returns the most trips to make.
  int64_t beginLoop(const Step& step);
  // Without a trip, a dry run does not know which one it is, and the trip is not counted.
  void enterTrip(const Step& step, std::optional<int64_t> trip, int64_t mostTrips);
  // Returns the body's condition, if it is known.
  std::optional<bool> leaveTrip(const Step& step, int64_t trip, int64_t mostTrips);
  void endLoop(const Step& step, int64_t trips);

 private:
  [[noreturn]] void failTripLimit() const;
  void appendScanOutput(const Step& step, int index, int64_t trip, int64_t mostTrips);

  const Program& program_;
  SlotTable& slots_;
  int64_t tripsLeft_ = 0;
};

}  // namespace plateau
