// Removes elementwise nodes that pass their input on as it is.
#include "passes/passes.h"

namespace plateau {
namespace {

bool isIdle(const Node& node) {
  if (node.op == "Cast" || node.op == "BitCast") return node.input(0)->type == node.output()->type;
  if (node.op == "Dropout") {
    const bool hasMask = node.output(1) != nullptr && node.output(1)->uses > 0;
    return !hasMask && (node.input(2) == nullptr || Rewriter::knownScalar(node.input(2)) == 0.0);
  }
  if (node.op == "Mul" || node.op == "Div" || node.op == "Pow") {
    // A constant of a higher rank would reshape the result.
    return Rewriter::knownScalar(node.input(1)) == 1.0 &&
           node.input(1)->known()->rank() <= std::max(node.input(0)->rank, 0);
  }
  return false;
}

}  // namespace

void dropIdleElementwise(Rewriter& rewriter, const Node& node) {
  if (node.output() != nullptr && isIdle(node)) rewriter.replace(node.output(), node.input(0));
}

}  // namespace plateau
