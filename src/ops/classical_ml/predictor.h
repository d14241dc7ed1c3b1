#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/classical_ml/vectors.h"
#include "ops/framework/operator.h"

// What the predictors of ai.onnx.ml share.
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

  // A few rows, which can share each read of the model's weights.
  struct Batch {
    const Tensor& input;
    int firstRow;
    int rows;
    // `scores_` for each row, which start at zero.
    double* scores;
    // The position of each row's label.
    size_t* winners;
    // Uninitialised: `work_` in all, and `rowWork_` for each row.
    double* work;
    float* rowWork;
  };

  // A classifier has labels.
  Predictor(Setup& setup, std::string_view integerLabels = {});

  void readTransform(const Attributes& attributes);
  // Fills in the scores, before their transform, and a classifier's winners.
  virtual void predict(const Batch& batch) const = 0;
  // The features, for a predictor that has them cast to float32.
  kernels::FloatRows floatRows(const Batch& batch) const {
    return {batch.input.as<float>() + batch.firstRow * features_, batch.rows};
  }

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
  int64_t rowWork_ = 0;

 private:
  void applyTransform(std::span<double> scores) const;

  Scratch<double> doubles_;
  Scratch<float> floats_;
};

}  // namespace plateau
