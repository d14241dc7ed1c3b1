// For the load option quantizeActivations: every product with weights in blocks may round its other operand
// to 8 bits, as if the file had asked for that.
#include "ops/products/block_product.h"
#include "passes/passes.h"

namespace plateau {

void quantizeActivations(Rewriter& rewriter, const Node& node) {
  if (node.op != "plateau.BlockMatMul") return;
  Attributes attributes = node.attributes;
  attributes.set({"rounding", static_cast<int>(kernels::Rounding::Int8)});
  rewriter.replace(node.output(), rewriter.emit(node.op, node.inputs, attributes));
}

}  // namespace plateau
