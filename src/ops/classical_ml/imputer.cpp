#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element_store.h"
#include "kernels/movement/copy.h"
#include "ops/classical_ml/feature_map.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Imputer : public FeatureMap {
 public:
  explicit Imputer(Setup& setup) : FeatureMap(setup), isReal_(kFloatTypes.contains(setup.inputType(0))) {
    const Attributes& attributes = setup.attributes();
    const std::span<const int64_t> integers = attributes.integers("imputed_value_int64s");
    integers_.assign(integers.begin(), integers.end());
    reals_ = realList(attributes, "imputed_value_floats");
    missingInteger_ = attributes.integer("replaced_value_int64", 0);
    missingReal_ = attributes.real("replaced_value_float", 0);
    checkList(isReal_ ? reals_.size() : integers_.size());
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const Tensor& out = call.output(0);
    const size_t size = elementSize(in.type);
    if (in.type == DataType::Float32) return imputeFloats(in.as<float>(), out.as<float>(), in.count());
    kernels::copy(in, out);
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      if (isReal_ && (std::isnan(missingReal_) ? std::isnan(in.realAt(i)) : in.realAt(i) == missingReal_)) {
        storeReal(out, i, reals_[i % reals_.size()]);
      } else if (!isReal_ && in.integerAt(i) == missingInteger_) {
        kernels::copyBytes(reinterpret_cast<const std::byte*>(&integers_[i % integers_.size()]),
                           out.data + i * size, size);
      }
    }
  }

 private:
  void imputeFloats(const float* from, float* to, size_t count) const {
    const auto missing = static_cast<float>(missingReal_);
    std::copy_n(from, count, to);
    for (size_t i = 0; i < count; ++i) {
      if (std::isnan(missing) ? std::isnan(from[i]) : from[i] == missing)
        to[i] = static_cast<float>(reals_[i % reals_.size()]);
    }
  }

  bool isReal_;
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
  int64_t missingInteger_;
  double missingReal_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.Imputer", create<Imputer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
