#include <algorithm>
#include <utility>

#include "core/element_store.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/padding_operator.h"

namespace plateau {
namespace {

class Pad : public PaddingOperator {
 public:
  explicit Pad(Setup& setup)
      : PaddingOperator(setup), pads_(setup, "pads", 1, 11), axes_(setup, "axes", 3, 11) {
    setup.arity(1, setup.opset() >= 11 ? 4 : 1);
    require(pads_.isGiven(), "its pads are missing");
    const DataType type = setup.requireSameType({0, 2});
    border_ = static_cast<Border>(setup.attributes().choice("mode", {"constant", "reflect", "edge", "wrap"}));
    if (setup.attributes().has("value")) {
      setup.requireTypes({0}, kNumberTypes);
      storeReal(Tensor::contiguous(type, {}, &value_), 0, setup.attributes().real("value", 0));
    }
  }

  void prepare(Prepare& call) override {
    require(!call.hasInput(2) || call.input(2).count() <= 1, "its constant must be one value");
    Shape shape = call.input(0).shape;
    auto [before, after] = readPads(call);
    if (PartRows* part = call.part()) narrow(*part, shape[part->axis], before[part->axis], after[part->axis]);
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = checkedAdd(checkedAdd(shape[axis], before[axis]), after[axis]);
    preparePadding(call, before, shape);
  }

  bool reach(Cut& cut) override {
    const auto [befores, afters] = readPads(cut);
    const int64_t before = befores[cut.axis];
    const int64_t after = afters[cut.axis];
    Reach& reach = cut.reaches[0] = {cut.axis, 1, 1, -before, -before};
    cut.mayShift = before != 0;
    if (border_ == Border::Constant || (before == 0 && after == 0)) return true;
    // A border is made with all of its rows at once, from as many rows of the input.
    reach.first -= 2 * after;
    reach.last += 2 * before;
    cut.spareRows = 3 * (before + after);
    return border_ != Border::Wrap && std::min(before, after) >= 0;
  }

 private:
  std::pair<Shape, Shape> readPads(const Call& call) const {
    const int rank = call.input(0).rank();
    const Shape axes = distinctAxes(axes_.read(call), rank);
    const Integers pads = pads_.read(call);
    require(pads.size() == 2 * axes.rank(), "it has {} pads for {} axes", pads.size(), axes.rank());
    std::pair sides{Shape::filled(rank, 0), Shape::filled(rank, 0)};
    for (int i = 0; i < axes.rank(); ++i) {
      sides.first[static_cast<int>(axes[i])] = pads[i];
      sides.second[static_cast<int>(axes[i])] = pads[axes.rank() + i];
    }
    return sides;
  }

  // Turns the whole's pads into those of a part that is given so many rows.
  void narrow(PartRows& part, int64_t rows, int64_t& before, int64_t& after) const {
    const int64_t first = part.inputBegin + before;
    if (border_ != Border::Constant) {
      part.begin = part.inputBegin == 0 ? 0 : first;
      part.end = first + rows + (part.inputBegin + rows == part.wholeInput[part.axis] ? after : 0);
    }
    before = first - part.begin;
    after = part.end - first - rows;
  }

  const std::byte* constant(const Compute& call) const override {
    return call.hasInput(2) && call.input(2).count() == 1 ? call.input(2).data
                                                          : PaddingOperator::constant(call);
  }

  ListArgument pads_;
  ListArgument axes_;
};

constexpr OperatorEntry kOperators[] = {{"Pad", create<Pad>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
