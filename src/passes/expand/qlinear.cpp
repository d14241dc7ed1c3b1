// onnxruntime's QLinearX is X between DequantizeLinear and QuantizeLinear.
#include "passes/passes.h"

namespace plateau {
namespace {

Value* emitSoftmax(Rewriter& rewriter, const Node& node, Value* input) {
  const Attributes axis{{"axis", node.attributes.integer("axis", -1)}};
  if (node.attributes.integer("opset") >= 13) return rewriter.emit("Softmax", {input}, axis);
  Value* rows = rewriter.emit("Softmax", {rewriter.emit("Flatten", {input}, axis)});
  return rewriter.emit("Reshape", {rows, rewriter.emit("Shape", {input})}, {{"allowzero", 1}});
}

}  // namespace

void expandQLinear(Rewriter& rewriter, const Node& node) {
  constexpr std::string_view kPrefix = "com.microsoft.QLinear";
  if (!node.op.starts_with(kPrefix)) return;
  const std::string_view op = std::string_view(node.op).substr(kPrefix.size());

  // The operands are triples of codes, scale and zero point, from `first` up to `end`.
  Rewriter::Values inputs;
  size_t first = 0;
  size_t end = op == "Add" || op == "Mul" ? 6 : 3;
  if (op == "Where") {
    inputs.push_back(node.input(0));
    first = 1;
    end = 7;
  } else if (op == "Concat") {
    first = 2;
    end = node.inputs.size();
  }
  for (size_t at = first; at < end; at += 3) {
    inputs.push_back(
        rewriter.emit("DequantizeLinear", {node.input(at), node.input(at + 1), node.input(at + 2)}));
  }
  Value* reals =
      op == "Softmax" ? emitSoftmax(rewriter, node, inputs[0]) : rewriter.emit(op, inputs, node.attributes);
  const size_t scale = op == "Concat" ? 0 : end;
  rewriter.replace(node.output(),
                   rewriter.emit("QuantizeLinear", {reals, node.input(scale), node.input(scale + 1)},
                                 {{"output_dtype", node.output()->type}}));
}

}  // namespace plateau
