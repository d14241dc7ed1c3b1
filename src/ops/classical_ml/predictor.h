#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/framework/operator.h"

// What the predictors of ai.onnx.ml share. They compute in float64 whatever their type.
namespace plateau {

// The attribute as a list of floats or a tensor, or else the tensor `name`_as_tensor.
std::vector<double> realList(const Attributes& attributes, std::string_view name);
// The integers of the one attribute, or else the indices of the strings of the other. Sets `type` to match.
std::vector<int64_t> labelList(Setup& setup, std::string_view integers, std::string_view strings,
                               DataType& type);

// Gives scores, and for a classifier a label before them, to each row of [rows, features] or [features].
class Predictor : public Operator {
 public:
  void prepare(Prepare& call) final;
  void compute(Compute& call) final;

 protected:
  // Numbered as in TreeEnsemble.
  enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

  // A classifier has labels.
  Predictor(Setup& setup, std::string_view integerLabels = {});

  void readTransform(const Attributes& attributes);
  // Fills `scores`, which start at zero, before their transform. Returns the label's position.
  virtual size_t predict(const double* features, double* scores, double* work) const = 0;

  // The first of the largest scores, compared as the float32 that the caller sees.
  size_t winner(const double* scores) const;
  // Turns the second class's score, in scores[0], into those of both classes, and returns the winner.
  // The score is a margin around 0 or a probability.
  static size_t splitBinary(double* scores, bool isProbability);

  std::vector<int64_t> labels_;
  Transform transform_ = Transform::None;
  int64_t features_ = 0;
  bool allowsMoreFeatures_ = false;
  int64_t scores_ = 1;
  int64_t work_ = 0;

 private:
  void applyTransform(std::span<double> scores) const;

  Scratch<double> row_;
};

}  // namespace plateau
