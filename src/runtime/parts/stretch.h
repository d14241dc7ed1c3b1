#pragma once

#include <cstdint>
#include <vector>

#include "runtime/parts/trace.h"

namespace plateau {

// Neighbouring steps that are computed together, in rounds, along one dimension; and the memory that this
// takes.
//
// In each round every *member* computes its next few rows from what the members before it have made, so a
// value inside the stretch is never whole and no row is computed twice. Between rounds, a value keeps only
// the rows that a reader has yet to pass: two for a 3x3 convolution, many for a U-Net's skip connection.
// Steps that lack the dimension, such as shape arithmetic, are computed whole, once, before the first round.
class Stretch {
 public:
  // What tells one stretch from another.
  struct Outline {
    int first;
    int end;
    // Among the ways of the first step.
    int way;
    // How many rows of its input the first step takes in a round.
    int64_t rows;
  };

  // How a member's output comes to be. After round t, counted from 1, it has floor(pace * t + lead) rows.
  struct Flow {
    int axis = Reach::kWhole;
    int64_t length = 0;
    uint64_t rowBytes = 0;
    // Both are multiples of 2^-16, so all arithmetic on them is exact.
    double pace = 0;
    double lead = 0;
    // The most that one round's rows take.
    uint64_t partBytes = 0;
    int64_t keptRows = 0;

    double frontAfter(double round) const { return pace * round + lead; }
    int64_t rowsAfter(int64_t round) const;
    double rounds() const;
    bool movesInWholeRows() const;
  };

  explicit Stretch(const Trace& trace);

  // Starts again, with no steps. The outline's `end` is not used.
  void restart(const Outline& outline);
  // Takes in the next step, unless that cannot be.
  bool extend();
  // Both, up to the outline's end.
  bool become(const Outline& outline);

  const Trace& trace() const { return trace_; }
  const Outline& outline() const { return outline_; }
  // Null for a step that is computed whole.
  const Trace::Way* wayOf(int step) const { return ways_[step]; }
  // Null for a value that no member makes.
  const Flow* flowOf(int value) const;
  // The values that the stretch's steps make.
  int firstValue() const { return firstValue_; }
  int endValue() const { return endValue_; }
  int64_t rounds() const { return static_cast<int64_t>(rounds_); }

  // Whether the steps after it would find things as a whole run leaves them.
  bool canEnd() const { return misfits_ == 0; }
  // Whether it leaves the end of the run nothing to do, since it writes the results in their final order.
  bool endsRun() const;
  // The most that the run holds during it. No longer stretch needs less than `lastingBytes`.
  uint64_t bytes() const { return lastingBytes() + wholeBytes_; }
  uint64_t lastingBytes() const { return fixedBytes_ + roundBytes_; }
  // The values that outlive it, and the largest part of any value.
  uint64_t wholeBytes() const { return wholeBytes_; }
  uint64_t largestPartBytes() const { return largestPartBytes_; }
  // What its parts read and write more than whole steps would, roughly.
  double overheadBytes() const { return overheadBytes_; }

  // The length of what the first step cuts: its input, if it has one that is cut.
  static int64_t lengthOf(const Trace& trace, int step, int way);

 private:
  bool readsParts(const Trace::Step& step) const;
  const Trace::Way* findWay(const Trace::Step& step) const;
  bool addMember(const Trace::Step& step, const Trace::Way& way);
  bool findPace(const Trace::Step& step, const Trace::Way& way, Flow& flow) const;
  void keepRows(Flow& source, const Reach& reach, const Flow& reader);
  void countRound(const Trace::Step& step, const Trace::Way& way, int64_t rows, uint64_t outputBytes);
  void count(int value, int sign);

  const Trace& trace_;
  std::vector<Flow> flows_;
  std::vector<const Trace::Way*> ways_;
  Outline outline_{};
  int dimension_ = 0;
  int firstValue_ = 0;
  int endValue_ = 0;
  double rounds_ = 0;
  // Held throughout: what was live before, the results of whole steps, and kept rows.
  uint64_t fixedBytes_ = 0;
  // The most that a round holds beyond that.
  uint64_t roundBytes_ = 0;
  uint64_t largestPartBytes_ = 0;
  double overheadBytes_ = 0;
  // Of the members' outputs that are live after the last step: one part of each, and all of each; how many do
  // not stand alone, and how many the end of the run would copy.
  uint64_t livePartBytes_ = 0;
  uint64_t wholeBytes_ = 0;
  int misfits_ = 0;
  int copiesSaved_ = 0;
};

}  // namespace plateau
