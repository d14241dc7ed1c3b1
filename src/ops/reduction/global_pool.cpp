

#include "kernels/reduction/reduce.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

using kernels::Reduction;

class GlobalPool : public AxisOperator {
 public:
  GlobalPool(Setup& setup, Reduction reduction) : AxisOperator(setup, kFloatTypes), reduction_(reduction) {
    setup.arity(1, 1);
    if (reduction != Reduction::Lp) return;
    p_ = setup.attributes().integer("p", 2);
    require(p_ > 0, "p must be positive, not {}", p_);
    if (p_ <= 2) reduction_ = p_ == 1 ? Reduction::L1 : Reduction::L2;
  }

  void prepare(Prepare& call) override {
    const Tensor& input = call.input(0);
    require(input.rank() >= 2, "the input needs a batch and channels, but has the shape {}", input.shape);
    prepareReduction(call, axesFrom(2, input.rank()), true);
  }

  bool reach(Cut& cut) override { return cut.axis < 2 && cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::reduce(reduction_, input.type, input.data, call.output(0).data, split_, static_cast<double>(p_));
  }

 private:
  Reduction reduction_;
  int64_t p_ = 0;
};

constexpr OperatorEntry kOperators[] = {
    {"GlobalAveragePool", create<GlobalPool, Reduction::Mean>},
    {"GlobalLpPool", create<GlobalPool, Reduction::Lp>},
    {"GlobalMaxPool", create<GlobalPool, Reduction::Max>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
