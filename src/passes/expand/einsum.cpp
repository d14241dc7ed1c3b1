// An Einsum of more than two operands becomes a chain of pairs, from left to right.
#include "ops/products/einsum_equation.h"
#include "passes/passes.h"

namespace plateau {

void expandEinsum(Rewriter& rewriter, const Node& node) {
  if (node.op != "Einsum" || node.inputs.size() <= 2) return;
  const EinsumEquation equation(node.attributes.text("equation", ""), node.inputs.size());
  Value* result = node.input(0);
  std::string term = equation.inputs[0];
  for (size_t next = 1; next < node.inputs.size(); ++next) {
    std::string needed = equation.output;
    for (size_t later = next + 1; later < node.inputs.size(); ++later) needed += equation.inputs[later];
    std::string kept;
    for (const char label : term + equation.inputs[next]) {
      if (needed.contains(label) && !kept.contains(label)) kept += label;
    }
    if (next + 1 == node.inputs.size()) kept = equation.output;
    const std::string pair = EinsumEquation::spell(term + "," + equation.inputs[next] + "->" + kept);
    result = rewriter.emit("Einsum", {result, node.input(next)}, {{"equation", std::string_view(pair)}});
    term = kept;
  }
  rewriter.replace(node.output(), result);
}

}  // namespace plateau
