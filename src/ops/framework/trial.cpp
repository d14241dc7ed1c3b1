#include "ops/framework/trial.h"

#include <algorithm>
#include <functional>

#include "kernels/movement/copy.h"
#include "ops/framework/operator.h"

namespace plateau {

Trial::Trial(const Inference& call)
    : call_(&call),
      given_(call.inputs.size()),
      seen_(call.inputs.size()),
      results_(call.outputs.size()),
      plans_(call.outputs.size()) {
  for (size_t index = 0; index < plans_.size(); ++index) {
    results_[index].type = call.outputs[index].tensor.type;
    plans_[index] = {.tensor = &results_[index], .wanted = call.outputs[index].plan.wanted};
  }
  inputs = seen_;
  outputs = plans_;
}

std::byte* Trial::allocate(const Tensor& tensor) {
  // Kernels may load a whole vector at the last element.
  constexpr size_t kSpareBytes = 16;
  return memory_.emplace_back(tensor.bytes() + kSpareBytes).data();
}

const Tensor& Trial::give(int input, const Tensor& tensor, bool withElements) {
  given_[input] = tensor;
  if (withElements) given_[input].data = allocate(tensor);
  seen_[input] = &given_[input];
  return given_[input];
}

void Trial::relayout(int input, const Strides& strides) {
  const Tensor from = *seen_[input];
  copies_.resize(given_.size());
  Tensor& copy = copies_[input] = {decodedType(from.type), from.shape, strides};
  seen_[input] = &copy;
  if (from.data == nullptr || from.count() > SymbolicTensor::kMostElements) return;
  copy.data = allocate(copy);
  kernels::copy(from, copy);
}

bool Trial::claimCapacity(int input, const Shape& shape, bool overwrites) {
  if (overwrites && !call_->inputs[input].canOverwrite) return false;
  const Shape& now = given_[input].shape;
  return call_->inputs[input].canGrow && !copies(input) &&
         std::ranges::equal(shape, now, std::greater_equal<>());
}

bool Trial::computeSmall(Operator& op) {
  prepare(op);
  if (scratchBytes > 0) return false;
  for (const OutputPlan& plan : plans_) {
    if (plan.kind == OutputPlan::Kind::Fresh) {
      plan.tensor->data = allocate(*plan.tensor);
    } else if (plan.kind == OutputPlan::Kind::View) {
      plan.tensor->data = seen_[plan.source]->data + byteSize(plan.tensor->type, plan.offset);
    } else {
      return false;
    }
  }
  Compute call(*this);
  if (needsCompute()) op.compute(call);
  return true;
}

InputSet Trial::reusable(size_t output) const {
  InputSet set;
  for (int input = 0; input < std::min<int>(std::ssize(seen_), InputSet::kDistinct); ++input) {
    if (seen_[input] != nullptr && plans_[output].mayReplace(input, *seen_[input])) set.add({input});
  }
  return set;
}

}  // namespace plateau
