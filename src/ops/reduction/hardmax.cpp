#include <algorithm>

#include "kernels/reduction/find_extremes.h"
#include "ops/framework/registry.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

class Hardmax : public AxisOperator {
 public:
  explicit Hardmax(Setup& setup)
      : AxisOperator(setup, kFloatTypes),
        flattens_(setup.opset() < 13),
        axis_(setup.attributes().integer("axis", flattens_ ? 1 : -1)) {
    setup.arity(1, 1);
  }

  void prepare(Prepare& call) override {
    // Among equal values the first in ONNX's order wins. The kernel takes the first in memory, so over
    // several axes the two orders must agree.
    if (flattens_) call.requireContiguous(0);
    const int rank = call.input(0).rank();
    const Shape order =
        arrange(call, flattens_ ? axesFrom(normalizeAxis(axis_, rank), rank) : oneAxis(axis_, rank));
    call.output(0, call.input(0).shape, order);
    winners_ = call.scratch<int64_t>(split_.outer * split_.inner);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    int64_t* winners = call.scratch(winners_);
    kernels::findExtremes(output.type, call.input(0).data, winners, split_, true, false);
    std::fill_n(output.data, output.bytes(), std::byte{0});
    for (int line = 0; line < split_.outer * split_.inner; ++line) {
      const int64_t at =
          (line / split_.inner * split_.length + winners[line]) * split_.inner + line % split_.inner;
      if (output.type == DataType::Float32) {
        output.as<float>()[at] = 1;
      } else {
        output.as<double>()[at] = 1;
      }
    }
  }

 private:
  bool flattens_;
  int64_t axis_;
  Scratch<int64_t> winners_;
};

constexpr OperatorEntry kOperators[] = {{"Hardmax", create<Hardmax>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
