#pragma once

#include <optional>

#include "kernels/attention/attention.h"
#include "ops/framework/operator.h"

namespace plateau {

// The base of the operators that run the attention kernel on tensors of heads (see heads.h).
class AttentionOperator : public Operator {
 protected:
  // Without a scale, it is 1 / sqrt(depth).
  explicit AttentionOperator(std::optional<float> scale) : scale_(scale) {}
  // The attribute `scale` as onnxruntime's operators read it: 0 is the same as none.
  static std::optional<float> scaleUnlessZero(const Setup& setup);

  // In prepare: checks three shapes of heads against each other, and sets the sizes and the scratch of
  // `attention_`. `keys` counts the past ones too.
  void describe(Prepare& call, const Shape& query, const Shape& key, const Shape& value, int64_t keys);
  // [batch, heads, queries, keys].
  Shape scoreShape() const;
  // In prepare: makes output 0 [batch, queries, heads * depth].
  void outputMerged(Prepare& call) const;
  // Operator::reach by the items of the batch, which those inputs have. `mask` broadcasts to the scores.
  static bool reachItems(Cut& cut, InputSet batched, int mask);
  // In compute: adds a mask of bools or floats. Prepare must have checked that it broadcasts to `shape`.
  void addMask(const Tensor& mask, const Shape& shape);
  // In compute: writes output 0.
  void attend(const Compute& call, const Tensor& query, const Tensor& key, const Tensor& value);

  kernels::Attention attention_;

 private:
  std::optional<float> scale_;
  Scratch<float> scratch_;
};

}  // namespace plateau
