#include "passes/framework/rounding.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace plateau {
namespace {

// A tiny change of an input can change the output by a whole step. QuantizeLinear is left out: a model is
// quantised on the understanding that any value may be a step off.
// clang-format off
constexpr std::string_view kJumps[] = {
    "Floor", "Ceil", "Round", "Sign", "Mod", "Shrink", "ThresholdedRelu", "BitCast", "Range", "OneHot",
    "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "NonZero", "Unique",
    "ArgMax", "ArgMin", "Hardmax", "TopK",
    "ai.onnx.ml.Binarizer", "ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder", "ai.onnx.ml.TreeEnsemble",
    "ai.onnx.ml.TreeEnsembleClassifier", "ai.onnx.ml.TreeEnsembleRegressor",
};

// Every runtime gets the same bits from these, at least in their simple forms, so a model can count on
// them. It cannot count on the last bit of a product, a reduction or a function such as Exp.
constexpr std::string_view kExact[] = {
    "Add", "Sub", "Mul", "Div", "Sum", "Mean", "Neg", "Abs", "Sqrt", "Reciprocal", "Pow", "Cast",
    "Min", "Max", "Clip", "Relu", "LeakyRelu", "PRelu", "Where", "MaxPool", "GlobalMaxPool", "ReduceMax",
    "ReduceMin", "Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand",
    "Tile", "Pad", "Trilu", "Slice", "Split", "Concat", "Compress", "Gather", "GatherElements", "GatherND",
    "ScatterElements", "ScatterND", "DepthToSpace", "SpaceToDepth", "ReverseSequence", "Resize",
    "SequenceAt", "SequenceConstruct", "SequenceInsert", "SequenceErase", "SplitToSequence",
    "ConcatFromSequence", "plateau.SplitItem", "plateau.RepeatHeads", "plateau.RotateHalves",
    "plateau.RotatePairs", "If", "Loop", "Scan",
};
// clang-format on

bool isMadeBy(const Value* value, std::string_view op, std::string_view otherOp) {
  return value->producer != nullptr && (value->producer->op == op || value->producer->op == otherOp);
}

bool isOffsetByConstant(const Value* value) {
  return isMadeBy(value, "Add", "Sub") &&
         std::ranges::any_of(value->producer->inputs,
                             [](const Value* input) { return input->constant != nullptr; });
}

// Whether the node makes much of a tiny change in this input.
bool magnifies(const Node& node, const Value* input) {
  if (node.op == "Cast") return !kFloatTypes.contains(node.output()->type);
  // The sign of a zero chooses between the infinities, and a factor sets that sign.
  if (node.op == "Reciprocal" || node.op == "Div")
    return input == node.inputs.back() && isMadeBy(input, "Mul", "Div");
  // (x + c) - c is a way to round x.
  if (node.op == "Add" || node.op == "Sub")
    return isOffsetByConstant(node.output()) && isOffsetByConstant(input);
  return std::ranges::contains(kJumps, node.op);
}

}  // namespace

std::unordered_set<const Value*> findSensitiveValues(const Graph& graph) {
  std::unordered_set<const Value*> sensitive;
  std::vector<const Value*> unexplored;
  const auto add = [&](const Value* value) {
    if (value == nullptr || value->constant != nullptr) return;
    const DataType type = isSequence(value->type) ? elementOf(value->type) : value->type;
    if (kFloatTypes.contains(type) && sensitive.insert(value).second) unexplored.push_back(value);
  };

  // A subgraph's inputs come from the node that owns it.
  std::unordered_map<const Value*, const Node*> owners;
  forEachNode(graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input != nullptr && magnifies(node, input)) add(input);
    }
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph == nullptr) continue;
      for (const Value* input : attribute.graph->inputs) owners[input] = &node;
    }
  });

  std::unordered_set<const Node*> explored;
  while (!unexplored.empty()) {
    const Value* value = unexplored.back();
    unexplored.pop_back();
    const Node* source = value->producer != nullptr ? value->producer : owners[value];
    if (source == nullptr || !std::ranges::contains(kExact, source->op) || !explored.insert(source).second)
      continue;
    for (const Value* input : source->inputs) add(input);
    for (const Attribute& attribute : source->attributes) {
      if (attribute.graph == nullptr) continue;
      for (const Value* output : attribute.graph->outputs) add(output);
    }
  }
  return sensitive;
}

}  // namespace plateau
