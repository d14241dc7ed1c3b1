

#include "core/element_store.h"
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
    for (size_t i = 0, count = in.count(); i < count; ++i)
      storeReal(call.output(0), i, in.realAt(i) > threshold_ ? 1 : 0);
  }

 private:
  double threshold_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Binarizer", create<Binarizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
