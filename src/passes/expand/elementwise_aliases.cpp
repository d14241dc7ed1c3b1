// Elementwise operators that are other operators under another name.
#include "passes/passes.h"

namespace plateau {

namespace {

Value* emitCast(Rewriter& rewriter, Value* value, DataType type, Attributes attributes) {
  if (value->type == type) return value;
  attributes.set({"to", type});
  if (type == DataType::String) return rewriter.emit("plateau.FormatNumber", {value});
  if (value->type == DataType::String) value = rewriter.emit("plateau.ParseNumber", {value}, attributes);
  return value->type == type ? value : rewriter.emit("Cast", {value}, attributes);
}

}  // namespace

void expandElementwiseAliases(Rewriter& rewriter, const Node& node) {
  const bool castsText = node.op == "Cast" &&
                         (node.input(0)->type == DataType::String || node.output()->type == DataType::String);
  if (node.op == "CastLike" || castsText)
    return rewriter.replace(node.output(),
                            emitCast(rewriter, node.input(0), node.output()->type, node.attributes));
  const bool isFast = node.op == "com.microsoft.FastGelu";
  if (!isFast && node.op != "com.microsoft.BiasGelu") return;
  // As separate nodes, the bias and the activation can each move into the product before them.
  Value* biased = node.input(1) != nullptr ? rewriter.emit("Add", node.inputs) : node.input(0);
  const std::string_view approximation = isFast ? "tanh" : "none";
  rewriter.replace(node.output(), rewriter.emit("Gelu", {biased}, {{"approximate", approximation}}));
}

}  // namespace plateau
