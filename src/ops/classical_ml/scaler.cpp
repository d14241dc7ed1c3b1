#include <vector>

#include "ops/classical_ml/feature_map.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Scaler : public FeatureMap {
 public:
  explicit Scaler(Setup& setup)
      : FeatureMap(setup),
        offsets_(realList(setup.attributes(), "offset")),
        scales_(realList(setup.attributes(), "scale")) {
    setup.outputType(0, DataType::Float32);
    if (offsets_.empty()) offsets_.push_back(0);
    if (scales_.empty()) scales_.push_back(1);
    checkList(offsets_.size());
    checkList(scales_.size());
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      // Trees that follow split on the last bit, so round where float32 arithmetic would.
      double centred = in.realAt(i) - offsets_[i % offsets_.size()];
      if (in.type != DataType::Float64) centred = static_cast<float>(centred);
      storeReal(call.output(0), i, centred * scales_[i % scales_.size()]);
    }
  }

 private:
  std::vector<double> offsets_;
  std::vector<double> scales_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Scaler", create<Scaler>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
