// Finds where a model with fewer key and value heads than query heads repeats them to match. Spelled out,
// that copies the whole cache several times at every token; attention can read the heads where they are.
#include <algorithm>

#include "passes/framework/pattern.h"
#include "passes/passes.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op Reshape("Reshape"), Expand("Expand"), Unsqueeze("Unsqueeze"), ShapeOf("Shape");
constexpr Op RepeatHeads("plateau.RepeatHeads"), Attention("Attention");
constexpr Hole heads, expanded, merged, repeated, query, key, value, repeatedKey, repeatedValue;

// [batch, heads, length, depth] -> [batch, heads, group, length, depth] -> [batch, heads * group, length,
// depth].
constexpr auto kRepetition = Reshape(Expand(Unsqueeze(heads, 2), expanded), merged);
constexpr auto kShape = ShapeOf(shared(repeated.is(RepeatHeads(heads))));
constexpr auto kAttention =
    Attention(query, shared(repeatedKey.is(RepeatHeads(key))), shared(repeatedValue.is(RepeatHeads(value))));

constexpr int kHeadAxis = 1;
constexpr int kGroupAxis = 2;

// The Expand could broadcast other axes than the group's too. It is kept for those that it might.
Value* emitBroadcast(Rewriter& rewriter, Value* tensor, SizeList wanted) {
  const SizeList own = dimensionsOf(rewriter, tensor);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (wanted[axis] == own[axis]) wanted[axis] = {1};
  }
  if (wanted == SizeList(own.size(), {1})) return tensor;
  Rewriter::Values sizes;
  for (const Size& size : wanted) sizes.push_back(emitSize(rewriter, size));
  return rewriter.emit("Expand", {tensor, rewriter.emit("Concat", sizes, {{"axis", 0}})});
}

Value* emitRepetition(Rewriter& rewriter, const Match& found) {
  SizeList sizes = sizesIn(rewriter, found[expanded]);
  const SizeList own = dimensionsOf(rewriter, found[heads]);
  if (own.size() != 4 || sizes.size() != 5 || !kFloatTypes.contains(found[heads]->type)) return nullptr;
  const Size group = sizes[kGroupAxis];
  const auto isInRange = [](const Size& size) { return size.factor > 0 && size.factor <= INT32_MAX; };
  if (!group.isConstant() || !std::ranges::all_of(sizes, isInRange)) return nullptr;
  sizes.erase(sizes.begin() + kGroupAxis);

  // The Reshape must merge the heads with the group, and keep the other axes.
  const SizeList result = sizesIn(rewriter, found[merged]);
  if (result.size() != own.size() || std::ranges::count(result, Size{-1}) > 1) return nullptr;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const int64_t multiplier = axis == kHeadAxis ? group.factor : 1;
    const bool keepsOwn = sizes[axis] == Size{1} && result[axis] == own[axis].times(multiplier);
    if (!keepsOwn && result[axis] != sizes[axis].times(multiplier) && result[axis] != Size{-1})
      return nullptr;
  }
  return rewriter.emit("plateau.RepeatHeads", {emitBroadcast(rewriter, found[heads], sizes)},
                       {{"group", group.factor}});
}

// Without this, a model that asks for the cache's length would still have the copy made.
Value* emitShape(Rewriter& rewriter, const Node& node, const Match& found) {
  Shape factors = Shape::filled(4, 1);
  factors[kHeadAxis] = found.node(repeated).attributes.integer("group");
  Value* all = rewriter.emit("Mul", {rewriter.emit("Shape", {found[heads]}), rewriter.integers(factors)});
  if (!node.attributes.has("start") && !node.attributes.has("end")) return all;
  return rewriter.emit("Slice", {all, rewriter.integers({node.attributes.integer("start", 0)}),
                                 rewriter.integers({node.attributes.integer("end", INT64_MAX)})});
}

// ONNX's Attention shares heads by itself. Its own cache, though, would have the repeated ones.
Value* emitSharingHeads(Rewriter& rewriter, const Node& node, const Match& found) {
  constexpr int kPastKey = 4;
  if (node.input(kPastKey) != nullptr || node.outputs.size() > 1 || node.attributes.has("kv_num_heads"))
    return nullptr;
  const auto groupOf = [&](const Hole& hole) { return found.node(hole).attributes.integer("group"); };
  if (groupOf(repeatedKey) != groupOf(repeatedValue)) return nullptr;
  Rewriter::Values inputs = node.inputs;
  inputs[1] = found[key];
  inputs[2] = found[value];
  return rewriter.emitLike(node, inputs, node.attributes)[0];
}

}  // namespace

void recognizeRepeatedHeads(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kRepetition, [&](const Match& found) { return emitRepetition(rewriter, found); });
  rewrite(rewriter, node, kShape, [&](const Match& found) { return emitShape(rewriter, node, found); });
  rewrite(rewriter, node, kAttention,
          [&](const Match& found) { return emitSharingHeads(rewriter, node, found); });
}

}  // namespace plateau
