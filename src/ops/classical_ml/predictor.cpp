#include "ops/classical_ml/predictor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "core/element_store.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The inverse of the standard normal distribution function, by Newton's method on its logarithm.
double probit(double probability) {
  if (probability > 0.5) return -probit(1 - probability);
  if (probability == 0) return -INFINITY;
  double x = -std::sqrt(-2 * std::log(2 * probability));
  for (int step = 0; step < 6; ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / probability) * below / density;
  }
  return x;
}

}  // namespace

std::vector<double> realList(const Attributes& attributes, std::string_view name) {
  const Attribute* plain = attributes.find(name);
  if (plain != nullptr && plain->tensor == nullptr) {
    const std::span<const float> values = attributes.reals(name);
    return {values.begin(), values.end()};
  }
  const Tensor* tensor = attributes.tensor(std::string(name) + (plain != nullptr ? "" : "_as_tensor"));
  std::vector<double> values(tensor != nullptr ? tensor->count() : 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor->realAt(i);
  return values;
}

std::vector<int64_t> labelList(Setup& setup, std::string_view integers, std::string_view strings,
                               DataType& type) {
  const std::span<const int64_t> numbers = setup.attributes().integers(integers);
  const std::span<const std::string> texts = setup.attributes().texts(strings);
  std::vector<int64_t> labels(numbers.begin(), numbers.end());
  type = labels.empty() ? DataType::String : DataType::Int64;
  if (labels.empty()) {
    for (const std::string& text : texts) labels.push_back(setup.intern(text));
  }
  require(!labels.empty(), "it needs the attribute '{}' or '{}'", integers, strings);
  return labels;
}

Predictor::Predictor(Setup& setup, std::string_view integerLabels) {
  const int outputs = integerLabels.empty() ? 1 : 2;
  setup.arity(1, 1, 1, outputs);
  setup.requireTypes({0}, kNumberTypes);
  setup.outputType(outputs - 1, DataType::Float32);
  if (integerLabels.empty()) return;
  DataType labelType;
  labels_ = labelList(setup, integerLabels, "classlabels_strings", labelType);
  setup.outputType(0, labelType);
  scores_ = std::ssize(labels_);
}

void Predictor::readTransform(const Attributes& attributes) {
  transform_ = static_cast<Transform>(
      attributes.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void Predictor::prepare(Prepare& call) {
  const Shape& shape = call.input(0).shape;
  require(shape.rank() == 1 || shape.rank() == 2, "its input must be [rows, features], not {}", shape);
  require(shape.back() == features_ || (allowsMoreFeatures_ && shape.back() > features_),
          "it needs {} features, but its input has the shape {}", features_, shape);
  const int64_t rows = shape.count(0, shape.rank() - 1);
  if (!labels_.empty()) call.output(0, {rows});
  call.output(labels_.empty() ? 0 : 1, {rows, scores_});
  row_ = call.scratch<double>(features_ + Shape{scores_}.count() + work_);
}

void Predictor::compute(Compute& call) {
  const Tensor& in = call.input(0);
  const int scoreOutput = labels_.empty() ? 0 : 1;
  double* features = call.scratch(row_);
  double* scores = features + features_;
  for (int64_t row = 0; row < call.output(0).shape[0]; ++row) {
    const int64_t first = row * in.shape.back();
    if (in.type == DataType::Float32) {
      std::copy_n(in.as<float>() + first, features_, features);
    } else {
      for (int64_t i = 0; i < features_; ++i) features[i] = in.realAt(first + i);
    }
    std::fill_n(scores, scores_ + work_, 0);
    const size_t chosen = predict(features, scores, scores + scores_);
    if (call.output(0).type == DataType::String) call.out<uint32_t>(0)[row] = labels_[chosen];
    if (call.output(0).type == DataType::Int64) call.out<int64_t>(0)[row] = labels_[chosen];
    if (scoreOutput >= call.outputCount()) continue;
    applyTransform({scores, static_cast<size_t>(scores_)});
    for (int64_t i = 0; i < scores_; ++i) storeReal(call.output(scoreOutput), row * scores_ + i, scores[i]);
  }
}

void Predictor::applyTransform(std::span<double> scores) const {
  if (transform_ == Transform::None) return;
  if (transform_ == Transform::Logistic || transform_ == Transform::Probit) {
    for (double& score : scores)
      score = transform_ == Transform::Probit ? probit(score) : 1 / (1 + std::exp(-score));
    return;
  }
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) {
    const bool staysZero = transform_ == Transform::SoftmaxZero && std::fabs(score) <= 1e-7;
    total += score = staysZero ? 0 : std::exp(score - largest);
  }
  for (double& score : scores) score /= total;
}

size_t Predictor::winner(const double* scores) const {
  size_t best = 0;
  for (size_t i = 1; i < static_cast<size_t>(scores_); ++i) {
    if (static_cast<float>(scores[i]) > static_cast<float>(scores[best])) best = i;
  }
  return best;
}

size_t Predictor::splitBinary(double* scores, bool isProbability) {
  scores[1] = scores[0];
  scores[0] = isProbability ? 1 - scores[1] : -scores[1];
  return static_cast<float>(scores[1]) > (isProbability ? 0.5F : 0) ? 1 : 0;
}

}  // namespace plateau
