// The operator that passes/recognize/rotary.cpp makes of a rotary embedding that a graph spells out.
#include "kernels/attention/rotate_halves.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// x * cosines + concat(-x[split:], x[:split]) * sines along the last axis, with any broadcasting. Without the
// attribute `split`, x is cut in the middle.
class RotateHalves : public Operator {
 public:
  explicit RotateHalves(Setup& setup) : split_(setup.attributes().integer("split", -1)) {
    setup.acceptsStrides({X});
  }

  void prepare(Prepare& call) override {
    require(call.input(X).rank() > 0, "it cannot slice a scalar");
    if (call.input(X).strides.back() != 1) call.requireContiguous(X);
    broadcastOutput(call, 3);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    const auto spread = [&](Input input) {
      const Tensor& tensor = call.input(input);
      return Tensor{tensor.type, output.shape, tensor.broadcastStrides(output.shape), tensor.data};
    };
    const int64_t depth = call.input(X).shape.back();
    int64_t split = split_ < 0 ? depth / 2 : std::min(split_, depth);
    // A single element that broadcasts is in the same half all along the row.
    if (depth == 1) split *= output.shape.back();
    kernels::rotateHalves(spread(X), spread(Cosines), spread(Sines), static_cast<int>(split), output);
  }

 private:
  enum Input : uint8_t { X, Cosines, Sines };

  int64_t split_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.RotateHalves", create<RotateHalves>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
