#pragma once

#include <vector>

#include "ops/framework/inference.h"

namespace plateau {

// One call of an operator's prepare on made-up inputs, during an Inference.
class Trial : private CallFrame {
 public:
  explicit Trial(const Inference& call);

  // Sets an input. `withElements` gives it zeroed memory, to be filled in through the result.
  const Tensor& give(int input, const Tensor& tensor, bool withElements = false);
  // Throws what prepare throws.
  void prepare(Operator& op) { CallFrame::prepare(op); }
  // Prepares and computes an operator whose inputs all have elements. False if it needs scratch.
  bool computeSmall(Operator& op);

  const Tensor& output(size_t index) const { return results_[index]; }
  const OutputPlan& plan(size_t index) const { return plans_[index]; }
  bool copies(size_t input) const { return inputs[input] != nullptr && inputs[input] != &given_[input]; }
  // The inputs whose place that output may take.
  InputSet reusable(size_t output) const;
  int64_t scratchSize() const { return scratchBytes; }

 private:
  void relayout(int input, const Strides& strides) override;
  bool claimCapacity(int input, const Shape& shape, bool overwrites) override;
  std::byte* allocate(const Tensor& tensor);

  const Inference* call_;
  std::vector<Tensor> given_;
  std::vector<Tensor> copies_;
  std::vector<const Tensor*> seen_;
  std::vector<Tensor> results_;
  std::vector<OutputPlan> plans_;
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace plateau
