// Slice(product(x, weight)) along the rows becomes product(Slice(x), weight), so the other rows are never
// computed. This is how a language model's logits come to be computed for the last position only.
#include <algorithm>
#include <initializer_list>

#include "passes/passes.h"

namespace plateau {
namespace {

// Real models have a few nodes between the product and the slice: a bias, a scale, a cast, a soft cap.
constexpr int kMostNodes = 12;
constexpr int kRowAxis = -2;

bool isAmong(const Node* node, std::initializer_list<std::string_view> ops) {
  return node != nullptr && std::ranges::contains(ops, node->op);
}

// Whether a value has no axis of rows, and so is broadcast to every row alike.
bool isSharedByRows(const Value* value, int depth = 0) {
  if (value->constant != nullptr) return value->constantShape()->rank() <= 1;
  const Node* node = value->producer;
  if (isAmong(node, {"DynamicQuantizeLinear"})) return value != node->output();
  return depth < 2 && isAmong(node, {"Mul", "Cast"}) &&
         std::ranges::all_of(
             node->inputs, [&](const Value* input) { return isSharedByRows(input, depth + 1); });
}

bool isWeightMatrix(const Value* value) {
  for (int depth = 0; depth < kMostNodes && value->constant == nullptr; ++depth) {
    if (!isAmong(value->producer, {"DequantizeLinear", "Cast", "Transpose"})) return false;
    value = value->producer->input(0);
  }
  return value->constant != nullptr && value->constantShape()->rank() == 2;
}

// Whether each row of the result comes from the same row of input 0 alone.
bool isProductByRows(const Node& node) {
  if (node.op == "com.microsoft.MatMulNBits") return true;
  if (!isAmong(&node, {"MatMul", "MatMulInteger"}) || !isWeightMatrix(node.input(1))) return false;
  // A zero point may also be a list with one value for each row.
  const Value* zeroPoint = node.input(2);
  if (zeroPoint == nullptr) return true;
  if (zeroPoint->constant != nullptr) return zeroPoint->constant->tensor.count() == 1;
  return isAmong(zeroPoint->producer, {"DynamicQuantizeLinear"}) && isSharedByRows(zeroPoint);
}

// The one input of an elementwise node that has rows, or -1.
int inputWithRows(const Node& node) {
  if (isAmong(&node, {"Cast", "Identity", "Tanh"})) return 0;
  if (!isAmong(&node, {"Add", "Sub", "Mul", "Div"})) return -1;
  if (isSharedByRows(node.input(1))) return 0;
  return isSharedByRows(node.input(0)) ? 1 : -1;
}

// The sliced `value`, computed from the sliced input of the product that leads to it. Null if none does.
Value* sliceBeforeProduct(Rewriter& rewriter, const Node& slice, const Value* value, int depth) {
  const Node* node = rewriter.soleProducer(value);
  if (node == nullptr || depth == kMostNodes) return nullptr;
  Rewriter::Values inputs = node->inputs;
  if (isProductByRows(*node)) {
    Rewriter::Values sliceInputs = slice.inputs;
    sliceInputs[0] = inputs[0];
    inputs[0] = rewriter.emitLike(slice, sliceInputs, slice.attributes)[0];
  } else {
    const int index = inputWithRows(*node);
    if (index < 0) return nullptr;
    inputs[index] = sliceBeforeProduct(rewriter, slice, inputs[index], depth + 1);
    if (inputs[index] == nullptr) return nullptr;
  }
  return rewriter.emitLike(*node, inputs, node->attributes)[0];
}

}  // namespace

void hoistRowSlices(Rewriter& rewriter, const Node& node) {
  if (node.op != "Slice" || Rewriter::knownScalar(node.input(3)) != kRowAxis) return;
  if (Value* sliced = sliceBeforeProduct(rewriter, node, node.input(0), 0))
    rewriter.replace(node.output(), sliced);
}

}  // namespace plateau
