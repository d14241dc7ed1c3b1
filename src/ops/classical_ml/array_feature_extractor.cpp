

#include "ops/framework/registry.h"
#include "ops/movement/positions.h"

namespace plateau {
namespace {

class ArrayFeatureExtractor : public Operator {
 public:
  explicit ArrayFeatureExtractor(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    require(!shape.empty(), "its input cannot be a scalar");
    shape.back() = call.input(1).count();
    if (shape.rank() == 1) shape.insert(0, 1);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    gatherAlong(call.input(0), call.input(0).rank() - 1, call.input(1), call.output(0).data);
  }
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.ArrayFeatureExtractor", create<ArrayFeatureExtractor>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
