

#include "core/element_store.h"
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
    Shape shape = call.input(0).shape;
    const Shape axes = distinctAxes(axes_.read(call), shape.rank());
    const Integers pads = pads_.read(call);
    require(pads.size() == 2 * axes.rank(), "it has {} pads for {} axes", pads.size(), axes.rank());
    require(!call.hasInput(2) || call.input(2).count() <= 1, "its constant must be one value");
    Shape before = Shape::filled(shape.rank(), 0);
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = static_cast<int>(axes[i]);
      before[axis] = pads[i];
      shape[axis] = checkedAdd(checkedAdd(shape[axis], pads[i]), pads[axes.rank() + i]);
    }
    preparePadding(call, before, shape);
  }

 private:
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
