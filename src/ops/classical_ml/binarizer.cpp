

#include "core/element_store.h"
#include "kernels/elementwise/elementwise.h"
#include "ops/classical_ml/feature_map.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Binarizer : public FeatureMap {
 public:
  explicit Binarizer(Setup& setup) : FeatureMap(setup), threshold_(setup.attributes().real("threshold", 0)) {}

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    if (in.type == DataType::Float32) {
      const Tensor threshold = Tensor::contiguous(in.type, {}, &threshold_);
      const Tensor* inputs[] = {&in, &threshold};
      kernels::ElementStep steps[3] = {{.loop = kernels::binaryLoop(kernels::Function::Greater, in.type)}};
      kernels::conversionSteps(DataType::Bool, in.type, std::span(steps).last<2>());
      steps[1].a = 2;
      return kernels::runSteps({steps, 2}, inputs, call.output(0));
    }
    for (size_t i = 0, count = in.count(); i < count; ++i)
      storeReal(call.output(0), i, in.realAt(i) > threshold_ ? 1 : 0);
  }

 private:
  float threshold_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Binarizer", create<Binarizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
