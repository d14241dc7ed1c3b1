// Lets a float16 model's activations flow as float32.
//
// Operators compute float16 as float32, between implicit casts. This drops each cast down and up again,
// and moves casts down past the operators that only move elements. Weights, inputs and streams' states
// stay float16, and a cast to float16 that is in the file still rounds.
#include <algorithm>

#include "passes/passes.h"

namespace plateau {
namespace {

constexpr std::string_view kMovers[] = {
    "Compress", "Concat", "DepthToSpace", "Expand", "Flatten",   "Gather", "GatherElements", "GatherND",
    "Identity", "Pad",    "Reshape",      "Shape",  "Size",      "Slice",  "SpaceToDepth",   "Split",
    "Squeeze",  "Tile",   "Transpose",    "Trilu",  "Unsqueeze", "Where",
};

bool isHalf(const Value* value) { return value != nullptr && value->type == DataType::Float16; }

// The float32 result that `value` was only narrowed from because of its declared type, or null.
Value* unrounded(const Rewriter& rewriter, const Value* value) {
  const Node* cast = isHalf(value) ? rewriter.producer(value, "Cast") : nullptr;
  const bool isNarrowed =
      cast != nullptr && cast->attributes.flag("implicit") && cast->input(0)->type == DataType::Float32;
  return isNarrowed ? cast->input(0) : nullptr;
}

void moveWide(Rewriter& rewriter, const Node& node) {
  // A Concat onto a cache must stay float16 to append in place. Where makes a new tensor in any case.
  const auto canWiden = [&](const Value* input) {
    return !isHalf(input) || unrounded(rewriter, input) != nullptr || input->known() != nullptr ||
           (node.op == "Where" && input->constant == nullptr);
  };
  const auto isNarrowed = [&](const Value* input) { return unrounded(rewriter, input) != nullptr; };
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
  if (node.op != "Cast" || node.output()->type != DataType::Float32) return;
  if (Value* wide = unrounded(rewriter, node.input(0))) rewriter.replace(node.output(), wide);
}

}  // namespace plateau
