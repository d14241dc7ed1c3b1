// Finds the rotary position embedding of Llama and its relatives, where an exporter has spelled it out.
#include <optional>

#include "passes/analysis/shapes.h"
#include "passes/framework/pattern.h"
#include "passes/passes.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op Concat("Concat"), Neg("Neg"), Slice("Slice");
constexpr Hole x, cosines, sines, split, end, front, back, turned, depth;

constexpr auto kTurned = turned.is(Concat(Neg(back.is(Slice(x, split, end))), front.is(Slice(x, 0, split))));
constexpr auto kRotary = x * cosines + kTurned * sines;

bool keepsNumber(const Node& node) {
  return node.op == "Unsqueeze" || (node.op == "Cast" && node.output()->type == DataType::Int64);
}
constexpr auto kHalf = shared(behind(keepsNumber, depth / 2));

bool isLastAxis(double axis, const Value& tensor) {
  return axis == -1 || (axis >= 0 && axis == rankOf(&tensor) - 1);
}

bool slicesLastAxis(const Node& slice) {
  const std::optional<double> axis = Rewriter::knownScalar(slice.input(3));
  return axis && isLastAxis(*axis, *slice.input(0)) &&
         (slice.input(4) == nullptr || Rewriter::knownScalar(slice.input(4)) == 1.0);
}

Value* emitRotary(Rewriter& rewriter, const Match& found) {
  const Node& concat = found.node(turned);
  if (found[x]->type != DataType::Float32 || concat.inputs.size() != 2) return nullptr;
  if (!isLastAxis(static_cast<double>(concat.attributes.integer("axis")), *found[x])) return nullptr;
  if (!slicesLastAxis(found.node(front)) || !slicesLastAxis(found.node(back))) return nullptr;

  const SizeList dimensions = dimensionsOf(rewriter, found[x]);
  const auto isDepth = [&](Value* size) {
    return !dimensions.empty() && sizesIn(rewriter, size) == SizeList{dimensions.back()};
  };
  if (Rewriter::knownScalar(found[end]).value_or(0) < INT32_MAX && !isDepth(found[end])) return nullptr;
  Attributes attributes;
  if (const std::optional<double> given = Rewriter::knownScalar(found[split])) {
    if (*given < 0 || *given > INT32_MAX) return nullptr;
    attributes.set({"split", static_cast<int64_t>(*given)});
  } else if (!matchInput(rewriter, found[split], kHalf,
                         [&](const Match& half) { return isDepth(half[depth]); })) {
    return nullptr;
  }
  return rewriter.emit("plateau.RotateHalves", {found[x], found[cosines], found[sines]}, attributes);
}

}  // namespace

void recognizeRotary(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kRotary, [&](const Match& found) { return emitRotary(rewriter, found); });
}

}  // namespace plateau
