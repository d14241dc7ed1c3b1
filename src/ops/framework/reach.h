#pragma once

#include <cstdint>
#include <span>

#include "ops/framework/call.h"

// What an operator says so that it can be computed in parts. A *row* is one position on the axis that is cut:
// a line of an image, an item of a batch, a token.
namespace plateau {

// The rows of one input that a row of the output needs. For row `r` they run from
// floor((r * step + first) / per) to floor((r * step + last) / per), as far as the input has them.
struct Reach {
  static constexpr int kWhole = -1;

  // The input's axis, or kWhole if every part needs all of the input.
  int axis = kWhole;
  int64_t step = 1;
  int64_t per = 1;
  int64_t first = 0;
  int64_t last = 0;

  // For an input of `length` rows. A range of output rows always gets at least one.
  int64_t begin(int64_t outputBegin, int64_t length) const;
  int64_t end(int64_t outputEnd, int64_t length) const;
};

// The rows that one call is to compute. Its inputs are cut down to what those reach.
struct PartRows {
  int axis;
  // Of the outputs. An operator that gives more rows than these (see Cut::spareRows) lowers `begin` to the
  // first that it gives.
  int64_t begin;
  int64_t end;
  // How input 0 is cut, and the first row that it has.
  Reach reach;
  int64_t inputBegin;
  // What input 0 and output 0 would be if they were whole.
  const Shape& wholeInput;
  const Shape& wholeOutput;

  // The whole output's shape, with this part's rows.
  Shape outputShape() const;
  // The same with all the rows that the given rows of input 0 make, where each makes or joins a fixed number.
  Shape outputShapeFor(const Shape& input);
};

// Asks an operator how its outputs can be cut along one axis. Every input starts as needed whole.
//
// The inputs and outputs are whole, and only those in Setup::readsValues have elements. In an estimate each
// dimension is the most that it can be, so they need not suit each other. Prepare has not just been called,
// so what it leaves in members means nothing.
class Cut : public Call {
 public:
  Cut(CallFrame& frame, int axis, std::span<Reach> reaches) : Call(frame), axis(axis), reaches(reaches) {}

  const Shape& outputShape() const { return frame_.outputs[0].tensor->shape; }
  bool wantsOnlyFirst() const;
  // Counted as negative axes are.
  int axisFromEnd() const { return axis - outputShape().rank(); }

  // An operator can return what these return, which is true unless they say otherwise.
  // A row needs the same row of that input's axis.
  bool sameRows(int input, int inputAxis);
  // For an operator whose first axis is a batch, as it is in each of those inputs that is present. False if
  // the cut is along another axis, or if one of them has another batch.
  bool takesItems(InputSet inputs);
  // The inputs broadcast to the output, as NumPy aligns them. Those that are left out are skipped.
  bool broadcasts(InputSet inputs);
  // Each row of input 0 makes a fixed number of rows, or a fixed number of them make one. False if neither.
  bool rescales(int inputAxis);
  // Input 0 has the output's elements in the same order, in another shape. False if rows of the two
  // straddle each other. After either of these, prepare takes its shape from PartRows::outputShapeFor.
  bool regroups();

  const int axis;
  const std::span<Reach> reaches;
  // How many more rows than were asked for a part may give.
  int64_t spareRows = 0;
  // Inputs of another size may reach a row further, as with padding that depends on the size.
  bool mayShift = false;
  // Set by regroups, for an estimate to check that it holds at every size.
  bool isRegrouped = false;
};

}  // namespace plateau
