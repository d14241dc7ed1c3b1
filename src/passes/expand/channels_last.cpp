// onnxruntime's optimiser writes quantised convolutions and pools with their channels last. Each becomes the
// ordinary operator between two views, which copy nothing, since the kernels work channels-last too.
#include "passes/passes.h"

namespace plateau {

void expandChannelsLast(Rewriter& rewriter, const Node& node) {
  const bool isMaxPool = node.op == "com.microsoft.NhwcMaxPool";
  const bool isConv = node.op == "com.microsoft.QLinearConv";
  const bool isLast =
      isMaxPool || (node.op.starts_with("com.microsoft.QLinear") && node.attributes.flag("channels_last"));
  if (!isLast && !isConv) return;
  Rewriter::Values inputs = node.inputs;
  if (isLast) inputs[0] = rewriter.emit("plateau.ChannelsFirst", {inputs[0]});
  Value* result = rewriter.emit(isMaxPool ? "MaxPool"
                                : isConv  ? "QLinearConv"
                                          : std::string_view(node.op),
                                inputs, node.attributes);
  rewriter.replace(node.output(), isLast ? rewriter.emit("plateau.ChannelsLast", {result}) : result);
}

}  // namespace plateau
