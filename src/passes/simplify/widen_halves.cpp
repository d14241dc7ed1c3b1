// Lets a float16 model's activations flow as float32.
//
// An operator computes float16 as float32, between casts that the loader adds and marks `implicit`. Where
// one operator's result is cast down and then up again for the next, this drops both casts. An operator
// that only moves elements is given the float32 values, so that it does not keep such a pair apart.
// Weights, inputs and streams' states stay float16, and a narrowing cast in the file still rounds.
#include <algorithm>

#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr std::string_view kMovers[] = {
    "Compress", "Concat", "DepthToSpace", "Expand", "Flatten",   "Gather", "GatherElements", "GatherND",
    "Identity", "Pad",    "Reshape",      "Shape",  "Size",      "Slice",  "SpaceToDepth",   "Split",
    "Squeeze",  "Tile",   "Transpose",    "Trilu",  "Unsqueeze", "Where",
};

bool isHalf(const Value* value) { return value != nullptr && value->type == DataType::Float16; }

constexpr Hole wide, narrow;
constexpr auto kNarrowed = shared(narrow.is(Op("Cast")(wide)));

// The float32 result that an implicit cast made `value` from, or null.
Value* unrounded(const Rewriter& rewriter, Value* value) {
  const std::optional<Match> found = isHalf(value) ? matchInput(rewriter, value, kNarrowed) : std::nullopt;
  if (!found || !found->node(narrow).attributes.flag("implicit")) return nullptr;
  return (*found)[wide]->type == DataType::Float32 ? (*found)[wide] : nullptr;
}

void moveWide(Rewriter& rewriter, const Node& node) {
  // Other float16 inputs are not widened for this: a Concat onto a cache must stay float16 to append in
  // place. A Where reads all of its inputs into a new tensor anyway, so there it costs little.
  const auto canWiden = [&](Value* input) {
    return !isHalf(input) || unrounded(rewriter, input) != nullptr || input->known() != nullptr ||
           (node.op == "Where" && input->constant == nullptr);
  };
  const auto isNarrowed = [&](Value* input) { return unrounded(rewriter, input) != nullptr; };
  if (std::ranges::none_of(node.inputs, isNarrowed) || !std::ranges::all_of(node.inputs, canWiden)) return;

  Rewriter::Values values = node.inputs;
  for (Value*& input : values) {
    if (isHalf(input))
      input = isNarrowed(input) ? unrounded(rewriter, input) : rewriter.cast(input, DataType::Float32);
  }
  values = rewriter.emitLike(node, values, node.attributes);
  for (size_t output = 0; output < values.size(); ++output) {
    if (!isHalf(node.output(output))) continue;
    values[output] = rewriter.emit("Cast", {values[output]}, {{"to", DataType::Float16}, {"implicit", 1}});
  }
  rewriter.replaceOutputs(node, values);
}

}  // namespace

void widenHalves(Rewriter& rewriter, const Node& node) {
  if (std::ranges::none_of(node.inputs, isHalf)) return;
  if (std::ranges::contains(kMovers, node.op)) return moveWide(rewriter, node);
  if (node.op == "Cast" && isHalf(node.output())) return rewriter.replace(node.output(), node.input(0));
  if (node.op != "Cast" || node.output()->type != DataType::Float32) return;
  if (Value* source = unrounded(rewriter, node.input(0))) rewriter.replace(node.output(), source);
}

}  // namespace plateau
