

#include "kernels/reduction/find_extremes.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

class ArgExtreme : public AxisOperator {
 public:
  ArgExtreme(Setup& setup, bool largest)
      : AxisOperator(setup),
        axis_(setup.attributes().integer("axis", 0)),
        largest_(largest),
        last_(setup.attributes().flag("select_last_index")),
        keepsAxis_(setup.attributes().flag("keepdims", true)) {
    setup.arity(1, 1);
    setup.outputType(0, DataType::Int64);
  }

  void prepare(Prepare& call) override {
    prepareReduction(call, oneAxis(axis_, call.input(0).rank()), keepsAxis_);
    require(split_.length > 0 || split_.outer == 0 || split_.inner == 0, "axis {} is empty", axis_);
  }

  bool reach(Cut& cut) override { return reachAcross(cut, oneAxis(axis_, cut.input(0).rank()), keepsAxis_); }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::findExtremes(input.type, input.data, call.out<int64_t>(0), split_, largest_, last_);
  }

 private:
  int64_t axis_;
  bool largest_;
  bool last_;
  bool keepsAxis_;
};

constexpr OperatorEntry kOperators[] = {
    {"ArgMax", create<ArgExtreme, true>},
    {"ArgMin", create<ArgExtreme, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
