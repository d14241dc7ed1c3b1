// Support vector machines.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/classical_ml/vectors.h"
#include "kernels/elementwise/elementwise.h"
#include "ops/classical_ml/attribute_rows.h"
#include "ops/classical_ml/predictor.h"
#include "ops/elementwise/elementwise.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

std::vector<double> exactList(const Attributes& attributes, std::string_view name, int64_t size) {
  std::vector<double> values = realList(attributes, name);
  require(std::ssize(values) == size, "the attribute '{}' has {} values where {} are needed", name,
          values.size(), size);
  return values;
}

class Machine : public Predictor {
 protected:
  Machine(Setup& setup, std::string_view integerLabels)
      : Predictor(setup, integerLabels),
        kernel_(static_cast<Kernel>(
            setup.attributes().choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}))),
        rho_(realList(setup.attributes(), "rho")) {
    readTransform(setup.attributes());
    setup.castTo(0, DataType::Float32);
    // A machine without support vectors has no use for this list.
    setup.ignoreAttributes({"support_vectors"});
    require(!rho_.empty(), "the attribute 'rho' is missing");
    const std::span<const float> parameters = setup.attributes().reals("kernel_params");
    require(parameters.empty() || parameters.size() == 3,
            "its kernel_params must be gamma, coef0 and degree");
    if (parameters.empty()) return;
    gamma_ = parameters[0];
    constant_ = parameters[1];
    degree_ = parameters[2];
  }

  // A machine without support vectors is linear, and its coefficients take their place.
  void readVectors(const Attributes& attributes, int64_t supports, int64_t coefficientRows) {
    hasSupports_ = supports > 0;
    vectors_ = AttributeRows(attributes, hasSupports_ ? "support_vectors" : "coefficients",
                             hasSupports_ ? supports : scores_);
    features_ = vectors_.width();
    rowWork_ = vectors_.count();
    if (!hasSupports_) {
      kernel_ = Kernel::Linear;
      return;
    }
    coefficients_ = AttributeRows(attributes, "coefficients", coefficientRows);
    require(coefficients_.width() == vectors_.count(), "it needs a coefficient for each support vector");
  }

  // Fills in one row's scores from its similarity to each vector, and returns the label's position.
  virtual size_t score(const float* similarities, double* scores, double* work) const = 0;

  enum class Kernel : uint8_t { Linear, Polynomial, Radial, Sigmoid };

  Kernel kernel_;
  std::vector<double> rho_;
  AttributeRows vectors_;
  AttributeRows coefficients_;
  bool hasSupports_ = false;

 private:
  void predict(const Batch& batch) const final {
    using kernels::Comparison;
    kernels::compareRows(kernel_ == Kernel::Radial ? Comparison::SquaredDistance : Comparison::Product,
                         floatRows(batch), vectors_.all(), static_cast<int>(features_), batch.rowWork);
    if (kernel_ != Kernel::Linear)
      applyKernel(Tensor::contiguous(DataType::Float32, {batch.rows * rowWork_}, batch.rowWork));
    for (int row = 0; row < batch.rows; ++row)
      batch.winners[row] = score(batch.rowWork + row * rowWork_, batch.scores + row * scores_, batch.work);
  }

  // Turns each product or squared distance x into f(gamma * x + constant).
  void applyKernel(const Tensor& comparisons) const {
    using enum kernels::Function;
    constexpr DataType kType = DataType::Float32;
    const bool isRadial = kernel_ == Kernel::Radial;
    float numbers[] = {isRadial ? -gamma_ : gamma_, isRadial ? 0 : constant_, degree_};
    const Tensor gamma = Tensor::contiguous(kType, {}, numbers);
    const Tensor constant = Tensor::contiguous(kType, {}, numbers + 1);
    const Tensor degree = Tensor::contiguous(kType, {}, numbers + 2);
    const Tensor* inputs[] = {&comparisons, &gamma, &constant, &degree};
    const kernels::ElementStep steps[] = {
        {.loop = kernels::binaryLoop(Mul, kType), .a = 0, .b = 1},
        {.loop = kernels::binaryLoop(Add, kType), .a = 4, .b = 2},
        {.loop = kernel_ == Kernel::Polynomial ? kernels::binaryLoop(powerFunction(degree_), kType)
                                               : kernels::unaryLoop(isRadial ? Exp : Activate, kType),
         .a = 5,
         .b = 3,
         .parameters = {kernels::Activation::Kind::Tanh}}};
    kernels::runSteps(steps, inputs, comparisons);
  }

  float gamma_ = 0;
  float constant_ = 0;
  float degree_ = 0;
};

class SvmRegressor : public Machine {
 public:
  explicit SvmRegressor(Setup& setup) : Machine(setup, {}), givesSign_(setup.attributes().flag("one_class")) {
    readVectors(setup.attributes(), setup.attributes().integer("n_supports", 0), 1);
  }

 private:
  size_t score(const float* similarities, double* scores, double* /*work*/) const override {
    *scores = (hasSupports_ ? kernels::wideDot(similarities, coefficients_[0]) : *similarities) + rho_[0];
    if (givesSign_) *scores = *scores > 0 ? 1 : -1;
    return 0;
  }

  bool givesSign_;
};

// Class probabilities from those of each pair, beats[i * classes + j], by the second method of Wu, Lin and
// Weng (2004): minimise p'Qp over the simplex, one coordinate at a time. It stops where LIBSVM does,
// so that results agree with the trainer's.
void couplePairs(size_t classes, const double* beats, double* probabilities) {
  const auto gradient = [&](size_t i) {
    double sum = 0;
    for (size_t j = 0; j < classes; ++j) {
      const double loses = beats[j * classes + i];
      sum += loses * (loses * probabilities[i] - beats[i * classes + j] * probabilities[j]);
    }
    return sum;
  };
  const auto objective = [&] {
    double sum = 0;
    for (size_t i = 0; i < classes; ++i) sum += probabilities[i] * gradient(i);
    return sum;
  };
  const auto count = static_cast<double>(classes);
  std::fill_n(probabilities, classes, 1 / count);
  for (size_t round = 0; round < std::max<size_t>(100, classes); ++round) {
    double level = objective();
    double error = 0;
    for (size_t i = 0; i < classes; ++i) error = std::max(error, std::fabs(gradient(i) - level));
    if (error < 0.005 / count) return;
    for (size_t i = 0; i < classes; ++i) {
      double curvature = 0;
      for (size_t j = 0; j < classes; ++j) curvature += beats[j * classes + i] * beats[j * classes + i];
      const double slope = gradient(i);
      const double step = (level - slope) / curvature;
      probabilities[i] += step;
      for (size_t j = 0; j < classes; ++j) probabilities[j] /= 1 + step;
      level = (level + step * (step * curvature + 2 * slope)) / ((1 + step) * (1 + step));
    }
  }
}

// Each pair of classes has a contest, and the label is the class that wins most. The scores are the
// contests' margins, or the classes' probabilities if the model can give those.
class SvmClassifier : public Machine {
 public:
  explicit SvmClassifier(Setup& setup) : Machine(setup, "classlabels_ints"), starts_{0} {
    const Attributes& attributes = setup.attributes();
    const int64_t classes = scores_;
    // They are read below, where there are contests between pairs whose margins they could convert.
    setup.ignoreAttributes({"prob_a", "prob_b"});
    for (const int64_t count : attributes.integers("vectors_per_class")) {
      require(count >= 0, "a class cannot have {} vectors", count);
      starts_.push_back(checkedAdd(starts_.back(), count));
    }
    readVectors(attributes, starts_.back(), classes - 1);
    if (!hasSupports_) return;
    const int64_t pairs = classes * (classes - 1) / 2;
    require(std::ssize(starts_) == classes + 1, "it needs vectors_per_class for each of {} classes", classes);
    rho_ = exactList(attributes, "rho", pairs);
    work_ += classes;
    if (attributes.reals("prob_a").empty()) {
      scores_ = std::max<int64_t>(pairs, 2);
      return;
    }
    slopes_ = exactList(attributes, "prob_a", pairs);
    offsets_ = exactList(attributes, "prob_b", pairs);
    work_ += classes * classes;
  }

 private:
  size_t score(const float* similarities, double* scores, double* work) const override {
    const size_t classes = labels_.size();
    if (!hasSupports_) {
      for (size_t i = 0; i < classes; ++i) scores[i] = similarities[i] + rho_[0];
      return winner(scores);
    }
    std::fill_n(work, work_, 0);
    double* wins = work;
    double* beats = wins + classes;
    const auto weigh = [&](size_t owner, size_t row) {
      return kernels::wideDot(
          similarities + starts_[owner],
          coefficients_[row].subspan(starts_[owner], starts_[owner + 1] - starts_[owner]));
    };
    for (size_t i = 0, pair = 0; i < classes; ++i) {
      for (size_t j = i + 1; j < classes; ++j, ++pair) {
        const double margin = weigh(i, j - 1) + weigh(j, i) + rho_[pair];
        ++wins[margin > 0 ? i : j];
        if (slopes_.empty()) {
          scores[pair] = margin;
          continue;
        }
        const double chance =
            std::clamp(1 / (1 + std::exp(margin * slopes_[pair] + offsets_[pair])), 1e-7, 1 - 1e-7);
        beats[i * classes + j] = chance;
        beats[j * classes + i] = 1 - chance;
      }
    }
    if (!slopes_.empty()) {
      couplePairs(classes, beats, scores);
    } else if (classes == 2) {
      splitBinary(scores, false);
    }
    return std::max_element(wins, wins + classes) - wins;
  }

  // Where each class's support vectors start, and where the last one's end.
  std::vector<int64_t> starts_;
  // Of the sigmoid that turns each margin into a probability.
  std::vector<double> slopes_;
  std::vector<double> offsets_;
};

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.SVMClassifier", create<SvmClassifier>},
    {"ai.onnx.ml.SVMRegressor", create<SvmRegressor>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
