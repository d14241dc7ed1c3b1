// Expand is only a view, but a step that reads one writes all of it. Exporters expand an attention mask to
// every query before they turn it into floats, which takes memory as the square of the length. Such steps
// go before the Expand instead.
#include <algorithm>

#include "passes/passes.h"

namespace plateau {
namespace {

// None of these can fail on an element that the Expand would have dropped.
constexpr std::string_view kElementwise[] = {"Add", "And", "Cast", "Equal", "Mul",
                                             "Neg", "Not", "Sub",  "Where"};

}  // namespace

void delayExpand(Rewriter& rewriter, const Node& node) {
  if (!std::ranges::contains(kElementwise, node.op) || kSubByteTypes.contains(node.output()->type)) return;
  Rewriter::Values inputs = node.inputs;
  Value* shape = nullptr;
  for (Value*& input : inputs) {
    if (Rewriter::knownScalar(input)) continue;
    const Node* expand = rewriter.producer(input, "Expand");
    if (expand == nullptr || (shape != nullptr && expand->input(1) != shape)) return;
    shape = expand->input(1);
    input = expand->input(0);
  }
  if (shape == nullptr) return;
  Value* small = rewriter.emitLike(node, inputs, node.attributes)[0];
  rewriter.replace(node.output(), rewriter.emit("Expand", {small, shape}));
}

}  // namespace plateau
