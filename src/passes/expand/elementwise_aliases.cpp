// Elementwise operators that are other operators under another name.
#include "passes/passes.h"

namespace plateau {

void expandElementwiseAliases(Rewriter& rewriter, const Node& node) {
  if (node.op == "CastLike") {
    return rewriter.replace(node.output(), rewriter.cast(node.input(0), node.input(1)->type));
  }
  const bool isFast = node.op == "com.microsoft.FastGelu";
  if (!isFast && node.op != "com.microsoft.BiasGelu") return;
  // As separate nodes, the bias and the activation can each move into the product before them.
  Value* biased = node.input(1) != nullptr ? rewriter.emit("Add", node.inputs) : node.input(0);
  const std::string_view approximation = isFast ? "tanh" : "none";
  rewriter.replace(node.output(), rewriter.emit("Gelu", {biased}, {{"approximate", approximation}}));
}

}  // namespace plateau
