// A Gather from a table that a product has packed reads those panels, so the heap holds the table once.
#include "ops/products/fused_product.h"
#include "passes/passes.h"

namespace plateau::fused {

void shareTiedEmbeddings(Rewriter& rewriter, const Node& node) {
  if (node.op != "Gather") return;
  Value* table = node.input(0);
  const Shape* shape = table->constantShape();
  // A known table is small, and an updatable one stays in the heap in any case.
  if (shape == nullptr || shape->rank() != 2 || table->known() != nullptr || table->constant->changes) return;
  const int64_t axis = node.attributes.integer("axis", 0);
  if ((axis != 0 && axis != -2) || table->uses == 1 || kernels::formatOfReals(table->type) == nullptr) return;
  // Equal derivations are one value, so this has readers if a product packs the table. Otherwise it is never
  // run.
  Value* panels = rewriter.emit(kPack, {table}, {{"rows_are_outputs", true}, {"group", 1}});
  if (panels->uses == 0) return;
  Value* rows = rewriter.emit("plateau.GatherColumns", {node.input(1), panels},
                              {{"K", (*shape)[1]}, {"N", (*shape)[0]}});
  rewriter.replace(node.output(), rewriter.cast(rows, table->type));
}

}  // namespace plateau::fused
