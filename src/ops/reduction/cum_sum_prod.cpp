

#include "kernels/reduction/accumulate.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

class Cumulative : public AxisOperator {
 public:
  Cumulative(Setup& setup, bool multiplies)
      : AxisOperator(setup),
        accumulation_{multiplies, setup.attributes().flag("exclusive"), setup.attributes().flag("reverse")} {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    const Shape order = arrange(call, oneAxis(call.integer(1), call.input(0).rank()));
    call.output(0, call.input(0).shape, order);
    call.allowInPlace(0, {0});
  }

  bool reach(Cut& cut) override { return reachAcross(cut, oneAxis(cut.integer(1), cut.input(0).rank())); }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::accumulate(accumulation_, input.type, input.data, call.output(0).data, split_);
  }

 private:
  kernels::Accumulation accumulation_;
};

constexpr OperatorEntry kOperators[] = {
    {"CumProd", create<Cumulative, true>},
    {"CumSum", create<Cumulative, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
