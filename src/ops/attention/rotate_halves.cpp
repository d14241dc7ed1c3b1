// The operators that passes/recognize/rotary.cpp makes of a rotary embedding that a graph spells out.
#include "kernels/attention/rotate_halves.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

enum Input : uint8_t { X, Cosines, Sines, Partners };

// An input in the shape of the output.
Tensor spread(Compute& call, Input input) {
  const Tensor& tensor = call.input(input);
  const Shape& shape = call.output(0).shape;
  return {tensor.type, shape, tensor.broadcastStrides(shape), tensor.data};
}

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

  bool reach(Cut& cut) override { return cut.axisFromEnd() < -1 && cut.broadcasts(InputSet::all()); }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    const int64_t depth = call.input(X).shape.back();
    int64_t split = split_ < 0 ? depth / 2 : std::min(split_, depth);
    // A single element that broadcasts is in the same half all along the row.
    if (depth == 1) split *= output.shape.back();
    kernels::rotateHalves(spread(call, X), spread(call, Cosines), spread(call, Sines),
                          static_cast<int>(split), output);
  }

 private:
  int64_t split_;
};

// x * cosines + turned * sines, with any broadcasting. Each pair (a, b) along the last axis of `partners` is
// (-b, a) in `turned`.
class RotatePairs : public Operator {
 public:
  explicit RotatePairs(Setup& setup) { setup.acceptsStrides({X, Partners}); }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(X).shape;
    require(!shape.empty() && shape.back() % 2 == 0, "the last axis of {} does not make pairs", shape);
    for (const Input input : {X, Partners}) {
      if (call.input(input).strides.back() != 1) call.requireContiguous(input);
    }
    broadcastOutput(call, 4);
  }

  bool reach(Cut& cut) override { return cut.axisFromEnd() < -1 && cut.broadcasts(InputSet::all()); }

  void compute(Compute& call) override {
    kernels::rotatePairs(spread(call, X), spread(call, Cosines), spread(call, Partners), spread(call, Sines),
                         call.output(0));
  }
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.RotateHalves", create<RotateHalves>},
    {"plateau.RotatePairs", create<RotatePairs>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
