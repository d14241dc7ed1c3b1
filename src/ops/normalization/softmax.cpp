#include "kernels/normalization/softmax.h"

#include <algorithm>

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class Softmax : public Operator {
 public:
  Softmax(Setup& setup, bool logarithm)
      : logarithm_(logarithm),
        flattens_(setup.opset() < 13),
        axis_(setup.attributes().integer("axis", flattens_ ? 1 : -1)) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const int rank = shape.rank();
    const int axis = normalizeAxis(axis_, rank);
    const int axes = flattens_ ? rank - axis : 1;
    const Shape order = axes > 1 ? Shape::iota(rank) : call.input(0).memoryOrder();
    call.requireOrder(0, order);
    call.output(0, shape, order);
    call.allowInPlace(0, {0});

    const Shape stored = shape.permuted(order);
    const auto first = static_cast<int>(std::ranges::find(order, axis) - order.begin());
    split_ = {static_cast<int>(stored.count(0, first)), static_cast<int>(stored.count(first, first + axes)),
              static_cast<int>(stored.count(first + axes, rank))};
  }

  bool reach(Cut& cut) override {
    const int axis = normalizeAxis(axis_, cut.input(0).rank());
    return (flattens_ ? cut.axis < axis : cut.axis != axis) && cut.sameRows(0, cut.axis);
  }

  void compute(Compute& call) override {
    if (call.input(0).type == DataType::Float32) {
      kernels::softmax(call.in<float>(0), call.out<float>(0), split_, logarithm_);
    } else {
      kernels::softmax(call.in<double>(0), call.out<double>(0), split_, logarithm_);
    }
  }

 private:
  bool logarithm_;
  // Before opset 13, `axis` and all the axes after it count as one.
  bool flattens_;
  int64_t axis_;
  kernels::AxisSplit split_;
};

constexpr OperatorEntry kOperators[] = {
    {"Softmax", create<Softmax, false>},
    {"LogSoftmax", create<Softmax, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
