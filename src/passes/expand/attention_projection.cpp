// Takes the projection out of com.microsoft.Attention, so that it is packed like any other product.
#include "passes/passes.h"

namespace plateau {

void expandAttentionProjection(Rewriter& rewriter, const Node& node) {
  if (node.op != "com.microsoft.Attention") return;
  Value* projected = rewriter.emit("MatMul", {node.input(0), node.input(1)});
  if (node.input(2) != nullptr) projected = rewriter.emit("Add", {projected, node.input(2)});
  const Rewriter::Values inputs{projected, nullptr, nullptr, node.input(3), node.input(4), node.input(5)};
  const auto outputs = static_cast<int>(node.outputs.size());
  rewriter.replaceOutputs(node,
                          rewriter.emitMany("plateau.ProjectedAttention", inputs, outputs, node.attributes));
}

}  // namespace plateau
