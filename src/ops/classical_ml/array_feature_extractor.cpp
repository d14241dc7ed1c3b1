

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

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
    const Tensor& in = call.input(0);
    const Integers indices(call.input(1));
    const AxisLayout layout(in, in.rank() - 1);
    const size_t size = layout.sliceBytes;
    std::byte* to = call.output(0).data;
    for (size_t row = 0; row < layout.outer; ++row) {
      for (int i = 0; i < indices.size(); ++i, to += size) {
        kernels::copyBytes(in.data + (row * layout.size + indices.position(i, layout.size)) * size, to, size);
      }
    }
  }
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.ArrayFeatureExtractor", create<ArrayFeatureExtractor>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
