#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "kernels/reduction/axis_split.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

// log(exp(a) + exp(b)), without overflow.
double logAddExp(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  const double larger = std::max(a, b);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::fabs(a - b)));
}

class LogCumSumExp : public AxisOperator {
 public:
  explicit LogCumSumExp(Setup& setup)
      : AxisOperator(setup, kFloatTypes), axis_(setup.attributes().integer("axis", 0)) {
    setup.arity(1, 1);
  }

  void prepare(Prepare& call) override {
    const Shape order = arrange(call, oneAxis(axis_, call.input(0).rank()));
    call.output(0, call.input(0).shape, order);
    call.allowInPlace(0, {0});
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    const Tensor& output = call.output(0);
    kernels::forEachLineGroup(split_, 1, [&](int outer, int inner, int /*count*/) {
      double total = -INFINITY;
      for (int i = 0; i < split_.length; ++i) {
        const int at = (outer * split_.length + i) * split_.inner + inner;
        total = logAddExp(total, input.realAt(at));
        storeReal(output, at, total);
      }
    });
  }

 private:
  int64_t axis_;
};

constexpr OperatorEntry kOperators[] = {{"LogCumSumExp", create<LogCumSumExp>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
