#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "kernels/normalization/normalization.h"
#include "kernels/normalization/softmax.h"
#include "ops/classical_ml/feature_map.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Normalizer : public FeatureMap {
 public:
  explicit Normalizer(Setup& setup)
      : FeatureMap(setup), norm_(static_cast<Norm>(setup.attributes().choice("norm", {"MAX", "L1", "L2"}))) {
    setup.outputType(0, DataType::Float32);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const size_t features = in.rank() == 0 ? 1 : in.shape.back();
    if (in.type == DataType::Float32 && norm_ != Norm::Max) {
      const auto width = static_cast<int>(features);
      return kernels::lpNormalize(in.as<float>(), call.out<float>(0), static_cast<int>(in.count() / width),
                                  width, norm_ == Norm::L1 ? 1 : 2);
    }
    for (size_t first = 0, count = in.count(); first < count; first += features) {
      if (in.type == DataType::Float32) {
        const float* from = in.as<float>() + first;
        float* to = call.out<float>(0) + first;
        const float largest = kernels::largestOf(from, static_cast<int>(features));
        const float divisor = largest == 0 ? 1 : largest;
        for (size_t i = 0; i < features; ++i) to[i] = from[i] / divisor;
        continue;
      }
      double norm = norm_ == Norm::Max ? -INFINITY : 0;
      for (size_t i = first; i < first + features; ++i) {
        const double x = in.realAt(i);
        norm = norm_ == Norm::Max ? std::max(norm, x) : norm + (norm_ == Norm::L1 ? std::fabs(x) : x * x);
      }
      if (norm_ == Norm::L2) norm = std::sqrt(norm);
      for (size_t i = first; i < first + features; ++i)
        storeReal(call.output(0), i, in.realAt(i) / (norm == 0 ? 1 : norm));
    }
  }

 private:
  enum class Norm : uint8_t { Max, L1, L2 };

  Norm norm_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Normalizer", create<Normalizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
