

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Transpose : public Operator {
 public:
  explicit Transpose(Setup& setup) {
    setup.arity(1, 1);
    setup.acceptsStrides({0});
    setup.acceptsEncoded({0});
    const Shape order(setup.attributes().integers("perm"));
    order_ = distinctAxes(Integers(order), order.rank());
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    Shape order = order_;
    if (order.empty()) {
      for (int axis = data.rank() - 1; axis >= 0; --axis) order.push(axis);
    }
    require(order.rank() == data.rank(), "the permutation {} does not fit the shape {}", order, data.shape);
    call.view(0, 0, data.shape.permuted(order), data.strides.permuted(order));
  }

  bool reach(Cut& cut) override {
    return cut.sameRows(0, order_.empty() ? -1 - cut.axisFromEnd() : static_cast<int>(order_[cut.axis]));
  }

 private:
  Shape order_;
};

constexpr OperatorEntry kOperators[] = {{"Transpose", create<Transpose>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
