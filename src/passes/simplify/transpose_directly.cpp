// PyTorch's dynamo exporter transposes attention's keys by merging their batch axes, transposing the
// matrices, and splitting the axes again. Merging can copy, and a single Transpose never does.
#include <algorithm>

#include "passes/framework/pattern.h"
#include "passes/passes.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op Reshape("Reshape"), Transpose("Transpose");
constexpr Hole x, matrices, transposed, restored;
constexpr auto kDetour = Reshape(transposed.is(Transpose(Reshape(x, matrices))), restored);

Value* emitTranspose(Rewriter& rewriter, const Match& found) {
  if (!std::ranges::equal(found.node(transposed).attributes.integers("perm"), Shape{0, 2, 1})) return nullptr;
  SizeList sizes = dimensionsOf(rewriter, found[x]);
  const auto rank = static_cast<int>(sizes.size());
  if (rank < 2 || sizesIn(rewriter, found[matrices]) != SizeList{{-1}, sizes[rank - 2], sizes[rank - 1]})
    return nullptr;
  std::swap(sizes[rank - 2], sizes[rank - 1]);
  if (sizesIn(rewriter, found[restored]) != sizes) return nullptr;
  Shape order = Shape::iota(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return rewriter.emit("Transpose", {found[x]}, {{"perm", order}});
}

}  // namespace

void transposeDirectly(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kDetour, [&](const Match& found) { return emitTranspose(rewriter, found); });
}

}  // namespace plateau
