#pragma once

#include <span>
#include <vector>

#include "runtime/parts/stretch.h"
#include "runtime/request.h"
#include "runtime/run/step_runner.h"

namespace plateau {

// Computes one stretch. The run first goes through its steps as usual, but hands each member to `defer`,
// which leaves only a shape in the output's slot. `takeTurn` then does the rounds, one member at a time.
//
// It borrows slots from the table for as long as it exists, and only its constructor allocates.
class PartRunner {
 public:
  PartRunner(const Stretch& stretch, const Routine& main, SlotTable& slots, StepRunner& steps);
  PartRunner(const PartRunner&) = delete;
  PartRunner& operator=(const PartRunner&) = delete;
  ~PartRunner() { slots_.takeBack(); }

  // Positions are the program's.
  size_t first() const { return stretch_.trace().firstStep + stretch_.outline().first; }
  size_t end() const { return stretch_.trace().firstStep + stretch_.outline().end; }
  // False, with nothing done, for a step that is no member.
  bool defer(size_t position);

  // The member whose turn is next, or null once the values that outlive the stretch are complete.
  const Step* nextStep() const { return round_ <= stretch_.rounds() ? members_[next_].step : nullptr; }
  // `observer` may be null. It is told of each member at its last turn.
  void takeTurn(StepObserver* observer);
  double fractionDone() const;

 private:
  struct Member {
    const Step* step;
    const Trace::Step* traced;
    const Trace::Way* way;
    // By input: the whole value, or null for one that a member makes or that is left out.
    std::span<Slot*> sources;
    Shape wholeInput;
    // For a profile.
    double milliseconds = 0;
    uint64_t heldBytes = 0;
  };
  // A member's output.
  struct Rows {
    // This round's rows, from `begin` to `end`, until no later member needs them.
    Slot* fresh = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
    // The rows before those: row r at r modulo the size. All of them, for a value that outlives the stretch.
    Slot* kept = nullptr;
    // The last member that reads it, or else the one that makes it.
    size_t lastMember = 0;
    int slot = 0;
  };

  Rows& rowsOf(int value) { return rows_[value - stretch_.firstValue()]; }
  bool outlives(int value) const;
  Slot& borrow() { return borrowed_[borrowedCount_++]; }
  void makeRoomForKeptRows();
  void runPart(const Member& member, int64_t begin, int64_t end);
  void gather(Slot& to, int value, int64_t begin, int64_t end);
  void takeOutput(Slot& made, int value, int64_t firstRow);
  void retire(std::span<const int> values);

  const Stretch& stretch_;
  const Routine& main_;
  SlotTable& slots_;
  StepRunner& steps_;
  std::span<Slot> borrowed_;
  size_t borrowedCount_ = 0;
  std::vector<Member> members_;
  std::vector<Slot*> sources_;
  std::vector<Rows> rows_;
  // A member's step, with its operands in `inputs_`.
  Step partStep_;
  std::span<Slot> inputs_;
  int64_t round_ = 1;
  size_t next_ = 0;
};

}  // namespace plateau
