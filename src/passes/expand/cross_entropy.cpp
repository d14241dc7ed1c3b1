// SoftmaxCrossEntropyLoss is LogSoftmax, then NegativeLogLikelihoodLoss.
#include "passes/passes.h"

namespace plateau {

void expandCrossEntropy(Rewriter& rewriter, const Node& node) {
  if (node.op != "SoftmaxCrossEntropyLoss") return;
  Rewriter::Values inputs = node.inputs;
  inputs[0] = rewriter.emit("LogSoftmax", {inputs[0]}, {{"axis", 1}});
  Rewriter::Values outputs{rewriter.emit("NegativeLogLikelihoodLoss", inputs, node.attributes), inputs[0]};
  outputs.resize(node.outputs.size());
  rewriter.replaceOutputs(node, outputs);
}

}  // namespace plateau
