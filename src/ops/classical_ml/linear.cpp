#include <vector>

#include "kernels/classical_ml/vectors.h"
#include "ops/classical_ml/attribute_rows.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class Linear : public Predictor {
 public:
  Linear(Setup& setup, bool classifies)
      : Predictor(setup, classifies ? "classlabels_ints" : ""),
        intercepts_(realList(setup.attributes(), "intercepts")) {
    const Attributes& attributes = setup.attributes();
    readTransform(attributes);
    // It records how the model was trained. post_transform says how to use the scores.
    if (classifies) setup.ignoreAttributes({"multi_class"});
    if (!classifies) scores_ = attributes.integer("targets", 1);
    isBinary_ = labels_.size() == 2 && intercepts_.size() == 1;
    weights_ = AttributeRows(attributes, "coefficients", isBinary_ ? 1 : scores_);
    require(intercepts_.empty() || intercepts_.size() == weights_.count(),
            "it has {} intercepts for {} scores", intercepts_.size(), scores_);
    features_ = weights_.width();
  }

 private:
  size_t predict(const double* features, double* scores, double* /*work*/) const override {
    for (size_t i = 0; i < weights_.count(); ++i) {
      scores[i] = kernels::dot(features, weights_[i]) + (intercepts_.empty() ? 0 : intercepts_[i]);
    }
    return isBinary_ ? splitBinary(scores, false) : winner(scores);
  }

  std::vector<double> intercepts_;
  AttributeRows weights_;
  bool isBinary_;
};

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.LinearClassifier", create<Linear, true>},
    {"ai.onnx.ml.LinearRegressor", create<Linear, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
