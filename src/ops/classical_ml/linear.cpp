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
    setup.castTo(0, DataType::Float32);
    features_ = weights_.width();
    rowWork_ = weights_.count();
  }

 private:
  void predict(const Batch& batch) const override {
    kernels::compareRows(kernels::Comparison::Product, floatRows(batch), weights_.all(),
                         static_cast<int>(features_), batch.rowWork);
    const float* products = batch.rowWork;
    const size_t count = weights_.count();
    double* scores = batch.scores;
    for (int row = 0; row < batch.rows; ++row, scores += scores_, products += count) {
      for (size_t i = 0; i < count; ++i) scores[i] = products[i] + (intercepts_.empty() ? 0 : intercepts_[i]);
      if (!labels_.empty()) batch.winners[row] = isBinary_ ? splitBinary(scores, false) : winner(scores);
    }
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
