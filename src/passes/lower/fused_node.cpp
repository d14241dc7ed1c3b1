#include "passes/lower/fused_node.h"

#include <algorithm>

#include "ops/elementwise/activation_attributes.h"
#include "passes/analysis/shapes.h"

namespace plateau::fused {

Draft::Draft(std::string_view op, Value* data, Value* weights, const Attributes& attributes)
    : op(op), inputs(kInputCount), attributes(attributes) {
  inputs[kData] = data;
  inputs[kWeights] = weights;
}

Draft::Draft(const Node& node)
    : Draft(node.op == kConv ? kConv : kProduct, nullptr, nullptr, node.attributes) {
  std::ranges::copy(node.inputs, inputs.begin());
}

bool Draft::hasActivation() const {
  return getActivation(attributes).kind != kernels::Activation::Kind::None;
}

int64_t Draft::channels() const {
  const Shape* shape = inputs[kWeights]->constantShape();
  if (shape == nullptr) return -1;
  if (op == kProduct) return shape->rank() == 2 ? (*shape)[attributes.flag("transB") ? 0 : 1] : -1;
  if (shape->rank() < 3) return -1;
  return attributes.flag("transposed") ? (*shape)[1] * attributes.integer("group", 1) : (*shape)[0];
}

int Draft::rank() const {
  if (channels() < 0) return -1;
  if (op == kConv) return inputs[kWeights]->constantShape()->rank();
  return attributes.flag("matrices") ? 2 : rankOf(inputs[kData]);
}

Value* Draft::perChannel(Rewriter& rewriter, Value* value) const {
  const Shape* shape = value->constantShape();
  const int64_t count = channels();
  if (shape == nullptr || count < 0 || shape->rank() > std::max(rank(), 1)) return nullptr;
  if (shape->count() != 1) {
    const int axis = shape->rank() - (op == kConv ? rank() - 1 : 1);
    if (axis < 0 || (*shape)[axis] != count || shape->count() != count || count == 0) return nullptr;
  }
  return *shape == Shape{count} ? value : rewriter.emit(kPackChannels, {value}, {{"channels", count}});
}

}  // namespace plateau::fused
