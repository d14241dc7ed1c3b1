

#include "kernels/normalization/normalization.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/normalization/line_norm.h"

namespace plateau {
namespace {

class LocalResponseNorm : public Operator {
 public:
  explicit LocalResponseNorm(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32});
    setup.acceptsStrides({0});
    const Attributes& attributes = setup.attributes();
    const int size = countAttribute(setup, "size", 0, 1);
    response_ = {.before = (size - 1) / 2,
                 .after = size / 2,
                 .bias = attributes.real("bias", 1),
                 .factor = attributes.real("alpha", 1e-4F) / static_cast<float>(size),
                 .exponent = attributes.real("beta", 0.75F)};
  }

  void prepare(Prepare& call) override { split_ = prepareRows(call, {1}); }

  bool reach(Cut& cut) override { return cut.axis != 1 && cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    kernels::localResponseNorm(call.in<float>(0), call.out<float>(0), split_.outer, split_.length, response_);
  }

 private:
  kernels::LocalResponse response_;
  kernels::AxisSplit split_;
};

constexpr OperatorEntry kOperators[] = {{"LRN", create<LocalResponseNorm>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
