

#include "kernels/normalization/normalization.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/normalization/line_norm.h"

namespace plateau {
namespace {

class LpNorm : public Operator {
 public:
  explicit LpNorm(Setup& setup)
      : axis_(setup.attributes().integer("axis", -1)), order_(countAttribute(setup, "p", 2, 1)) {
    setup.arity(1, 1);
    require(order_ <= 2, "p must be 1 or 2, not {}", order_);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    split_ = prepareRows(call, {axis_});
    call.allowInPlace(0, {0});
  }

  bool reach(Cut& cut) override {
    return cut.axis != normalizeAxis(axis_, cut.input(0).rank()) && cut.sameRows(0, cut.axis);
  }

  void compute(Compute& call) override {
    if (call.input(0).type == DataType::Float32) {
      kernels::lpNormalize(call.in<float>(0), call.out<float>(0), split_.outer, split_.length, order_);
    } else {
      kernels::lpNormalize(call.in<double>(0), call.out<double>(0), split_.outer, split_.length, order_);
    }
  }

 private:
  int64_t axis_;
  int order_;
  kernels::AxisSplit split_;
};

constexpr OperatorEntry kOperators[] = {{"LpNormalization", create<LpNorm>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
