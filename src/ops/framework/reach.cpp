#include "ops/framework/reach.h"

#include <algorithm>

namespace plateau {
namespace {

// Division rounds a negative row up, but the clamp makes that 0 either way.
int64_t rowAt(int64_t position, int64_t per, int64_t length) {
  return std::clamp<int64_t>(position / per, 0, length - 1);
}

}  // namespace

int64_t Reach::begin(int64_t outputBegin, int64_t length) const {
  return rowAt(outputBegin * step + first, per, length);
}

int64_t Reach::end(int64_t outputEnd, int64_t length) const {
  return rowAt((outputEnd - 1) * step + last, per, length) + 1;
}

Shape PartRows::outputShape() const {
  Shape shape = wholeOutput;
  shape[axis] = end - begin;
  return shape;
}

Shape PartRows::outputShapeFor(const Shape& input) {
  begin = inputBegin * reach.per / reach.step;
  end = begin + input[reach.axis] * reach.per / reach.step;
  return outputShape();
}

bool Cut::sameRows(int input, int inputAxis) {
  reaches[input] = {inputAxis};
  return true;
}

bool Cut::wantsOnlyFirst() const {
  return std::ranges::none_of(frame_.outputs.subspan(1), &OutputPlan::wanted);
}

bool Cut::takesItems(InputSet inputs) {
  for (int index = 0; axis == 0 && index < inputCount(); ++index) {
    if (!inputs.contains(index) || !hasInput(index)) continue;
    // In an estimate, two batches may have different bounds. Only one that broadcasts is sure to differ.
    if (input(index).rank() == 0 || (input(index).shape[0] == 1 && outputShape()[0] > 1)) return false;
    sameRows(index, 0);
  }
  return axis == 0;
}

bool Cut::broadcasts(InputSet inputs) {
  for (int index = 0; index < inputCount(); ++index) {
    if (!inputs.contains(index) || !hasInput(index)) continue;
    const Shape& shape = input(index).shape;
    const int own = shape.rank() + axisFromEnd();
    if (own >= 0 && (shape[own] > 1 || outputShape()[axis] == 1)) sameRows(index, own);
  }
  return true;
}

bool Cut::rescales(int inputAxis) {
  const int64_t from = input(0).shape[inputAxis];
  const int64_t to = outputShape()[axis];
  const int64_t step = std::max<int64_t>(from / to, 1);
  const int64_t per = std::max<int64_t>(to / std::max<int64_t>(from, 1), 1);
  reaches[0] = {inputAxis, step, per, 0, step - 1};
  spareRows = 2 * (per - 1);
  return from * per == to * step;
}

bool Cut::regroups() {
  const Shape& from = input(0).shape;
  const Shape& to = outputShape();
  if (from.count() != to.count()) return false;
  // Of the axes that have as many elements outside them, only the last can be longer than 1.
  int own = Reach::kWhole;
  for (int each = 0; each < from.rank(); ++each) {
    if (from.count(0, each) != to.count(0, axis)) continue;
    own = each;
    if (from[each] == to[axis]) break;
  }
  isRegrouped = true;
  return own != Reach::kWhole && rescales(own);
}

}  // namespace plateau
