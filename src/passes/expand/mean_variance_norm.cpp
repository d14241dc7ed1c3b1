// MeanVarianceNormalization is (x - mean) / (sqrt(variance) + epsilon).
#include "passes/passes.h"

namespace plateau {
namespace {

Shape axesOf(const Node& node) {
  // Before opset 9 the operator was experimental, and had a flag in place of the axes.
  if (node.attributes.flag("across_channels")) return {};
  return node.attributes.has("axes") ? Shape(node.attributes.integers("axes")) : Shape{0, 2, 3};
}

}  // namespace

void expandMeanVarianceNorm(Rewriter& rewriter, const Node& node) {
  if (node.op != "MeanVarianceNormalization") return;
  Value* axes = rewriter.integers(axesOf(node));
  const auto mean = [&](Value* value) { return rewriter.emit("ReduceMean", {value, axes}); };
  Value* x = node.input(0);
  Value* result = rewriter.emit("Sub", {x, mean(x)});
  if (node.attributes.flag("normalize_variance", true)) {
    Value* deviation = rewriter.emit("Sqrt", {mean(rewriter.emit("Mul", {result, result}))});
    Value* epsilon = rewriter.scalar(node.attributes.real("epsilon", 1e-9F), x->type);
    result = rewriter.emit("Div", {result, rewriter.emit("Add", {deviation, epsilon})});
  }
  rewriter.replace(node.output(), result);
}

}  // namespace plateau
