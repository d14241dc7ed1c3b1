#include "ops/classical_ml/predictor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "core/element_store.h"
#include "kernels/elementwise/activation.h"
#include "kernels/normalization/softmax.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr int kBatchRows = 16;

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
  const int64_t batchRows = std::min<int64_t>(rows, kBatchRows);
  doubles_ = call.scratch<double>(work_ + batchRows * Shape{scores_}.count());
  floats_ = call.scratch<float>(batchRows * rowWork_);
}

void Predictor::compute(Compute& call) {
  const int scoreOutput = labels_.empty() ? 0 : 1;
  const auto rows = static_cast<int>(call.output(0).shape[0]);
  const auto width = static_cast<size_t>(scores_);
  double* scores = call.scratch(doubles_) + work_;
  // The common transforms are left until the scores are float32, and then take vector kernels.
  const bool isFloat = scoreOutput < call.outputCount() && call.output(scoreOutput).type == DataType::Float32;
  const bool transformsLater =
      isFloat && (transform_ == Transform::Softmax || transform_ == Transform::Logistic);
  const bool transformsRows = transform_ != Transform::None && !transformsLater;
  size_t winners[kBatchRows];
  Batch batch{call.input(0), 0, 0, scores, winners, call.scratch(doubles_), call.scratch(floats_)};
  for (; batch.firstRow < rows; batch.firstRow += batch.rows) {
    batch.rows = std::min(rows - batch.firstRow, kBatchRows);
    const size_t count = batch.rows * width;
    std::fill_n(scores, count, 0);
    predict(batch);
    for (int row = 0; !labels_.empty() && row < batch.rows; ++row) {
      if (call.output(0).type == DataType::String) {
        call.out<uint32_t>(0)[batch.firstRow + row] = labels_[winners[row]];
      } else {
        call.out<int64_t>(0)[batch.firstRow + row] = labels_[winners[row]];
      }
    }
    if (scoreOutput >= call.outputCount()) continue;
    for (size_t at = 0; transformsRows && at < count; at += width) applyTransform({scores + at, width});
    const Tensor& out = call.output(scoreOutput);
    const size_t first = batch.firstRow * width;
    if (isFloat) {
      std::copy_n(scores, count, out.as<float>() + first);
    } else {
      for (size_t i = 0; i < count; ++i) storeReal(out, first + i, scores[i]);
    }
  }
  if (!transformsLater || rows == 0) return;
  float* all = call.out<float>(scoreOutput);
  if (transform_ == Transform::Softmax)
    return kernels::softmax(all, all, {rows, static_cast<int>(width)}, false);
  kernels::activate({kernels::Activation::Kind::Sigmoid}, all, all, static_cast<int>(rows * width));
}

void Predictor::applyTransform(std::span<double> scores) const {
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
