// Finds a rotary position embedding that an exporter has spelled out. Llama's turns the halves of a head
// against each other, and GPT-J's its neighbouring elements.
#include <optional>

#include "passes/analysis/shapes.h"
#include "passes/framework/pattern.h"
#include "passes/passes.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op Concat("Concat"), Neg("Neg"), Reshape("Reshape"), ShapeOf("Shape"), Slice("Slice"),
    Unsqueeze("Unsqueeze");
constexpr Hole x, cosines, sines, split, end, front, back, turned, depth;

constexpr auto kTurned = turned.is(Concat(Neg(back.is(Slice(x, split, end))), front.is(Slice(x, 0, split))));
constexpr auto kRotary = x * cosines + kTurned * sines;

constexpr Hole evens, odds, evenColumn, oddColumn, pairs, leading, leadingEnd, flat, sizes;
constexpr auto kPairs = pairs.is(Concat(oddColumn.is(Unsqueeze(Neg(odds.is(Slice(x, 1))))),
                                        evenColumn.is(Unsqueeze(evens.is(Slice(x, 0))))));
// The older exporter flattens the pairs by their own shape. The newer one has sizes from anywhere.
constexpr auto kFlattened = flat.is(Concat(leading.is(Slice(ShapeOf(pairs), 0, leadingEnd)), -1));
constexpr auto kInterleaved = x * cosines + turned.is(Reshape(kPairs, kFlattened | sizes)) * sines;

bool keepsNumber(const Node& node) {
  return node.op == "Unsqueeze" || (node.op == "Cast" && node.output()->type == DataType::Int64);
}
constexpr auto kHalf = shared(behind(keepsNumber, depth / 2));

bool isLastAxis(double axis, const Value& tensor) {
  return axis == -1 || (axis >= 0 && axis == rankOf(&tensor) - 1);
}

bool slicesLastAxis(const Node& slice, int step = 1) {
  const std::optional<double> axis = Rewriter::knownScalar(slice.input(3));
  return axis && isLastAxis(*axis, *slice.input(0)) &&
         (slice.input(4) == nullptr ? 1 : Rewriter::knownScalar(slice.input(4))) == step;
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

// Whether the pairs are stack(-x[..., 1::2], x[..., ::2]) along a new last axis.
bool stacksPairs(const Match& found) {
  const int rank = rankOf(found[x]);
  const auto isNewAxis = [&](std::optional<double> axis) {
    return axis == -1 || (rank >= 0 && axis == rank);
  };
  const auto takesEveryOther = [](const Node& slice) {
    return slicesLastAxis(slice, 2) && Rewriter::knownScalar(slice.input(2)) >= INT32_MAX;
  };
  const auto addsAxis = [&](const Node& unsqueeze) {
    const std::span<const int64_t> axes = unsqueeze.attributes.integers("axes");
    return isNewAxis(axes.size() == 1 ? static_cast<double>(axes[0])
                                      : Rewriter::knownScalar(unsqueeze.input(1)));
  };
  const Node& stack = found.node(pairs);
  return takesEveryOther(found.node(evens)) && takesEveryOther(found.node(odds)) &&
         addsAxis(found.node(evenColumn)) && addsAxis(found.node(oddColumn)) && stack.inputs.size() == 2 &&
         isNewAxis(static_cast<double>(stack.attributes.integer("axis")));
}

// x in the shape that the pairs are given, or null if that might part a pair or differ for x.
Value* partnersOf(Rewriter& rewriter, const Match& found) {
  const int rank = rankOf(found[x]);
  if (found[sizes] == nullptr) {
    const Node& slice = found.node(leading);
    const Attributes& part = slice.input(0)->producer->attributes;
    const std::optional<double> count = Rewriter::knownScalar(found[leadingEnd]);
    const bool keepsLeading = part.integer("start", 0) == 0 && !part.has("end") &&
                              (slice.input(4) == nullptr || Rewriter::knownScalar(slice.input(4)) == 1) &&
                              (count == -2 || (rank > 0 && count == rank - 1));
    return keepsLeading && found.node(flat).inputs.size() == 2 ? found[x] : nullptr;
  }
  const SizeList given = sizesIn(rewriter, found[sizes]);
  if (given.empty() || std::ssize(given) != rank) return nullptr;
  const Size last = given.back();
  if (!last.isConstant() || last.factor <= 0 || last.factor % 2 != 0) return nullptr;
  const Node& reshape = found.node(turned);
  return rewriter.emitLike(reshape, {found[x], found[sizes]}, reshape.attributes)[0];
}

Value* emitInterleaved(Rewriter& rewriter, const Match& found) {
  Value* partners =
      found[x]->type == DataType::Float32 && stacksPairs(found) ? partnersOf(rewriter, found) : nullptr;
  if (partners == nullptr) return nullptr;
  return rewriter.emit("plateau.RotatePairs", {found[x], found[cosines], found[sines], partners});
}

}  // namespace

void recognizeRotary(Rewriter& rewriter, const Node& node) {
  if (rewrite(rewriter, node, kRotary, [&](const Match& found) { return emitRotary(rewriter, found); }))
    return;
  rewrite(rewriter, node, kInterleaved, [&](const Match& found) { return emitInterleaved(rewriter, found); });
}

}  // namespace plateau
