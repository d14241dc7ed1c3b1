// SequenceMap, the batched Scan of opset 8, and a Loop whose counter is a vector, as plain Loops and Scans.
#include "passes/passes.h"

namespace plateau {
namespace {

using Values = Rewriter::Values;

Attribute bodyAttribute(Graph* graph) {
  Attribute body;
  body.name = "body";
  body.graph = graph;
  return body;
}

std::vector<DataType> typesOf(const Values& values) {
  std::vector<DataType> types;
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

void expandSequenceMap(Rewriter& rewriter, const Node& node) {
  // The loop runs for the longest sequence, so that a shorter one is an error.
  Values lengths;
  for (Value* input : node.inputs) {
    if (isSequence(input->type)) lengths.push_back(rewriter.emit("SequenceLength", {input}));
  }
  Values inputs{rewriter.emit("Max", lengths), rewriter.scalar(1, DataType::Bool)};
  for (const Value* output : node.outputs) {
    inputs.push_back(rewriter.emit("SequenceEmpty", {}, {{"dtype", elementOf(output->type)}}));
  }
  Graph* body = rewriter.subgraph(typesOf(inputs), [&](const Values& carried) {
    Values items = node.inputs;
    for (Value*& item : items) {
      if (isSequence(item->type)) item = rewriter.emit("SequenceAt", {item, carried[0]});
    }
    Values results{carried[1]};
    for (Value* mapped : rewriter.inlineGraph(node.attributes.graph("body"), items)) {
      results.push_back(rewriter.emit("SequenceInsert", {carried[results.size() + 1], mapped}));
    }
    return results;
  });
  rewriter.replaceOutputs(node,
                          rewriter.emitMany("Loop", inputs, std::ssize(node.outputs), {bodyAttribute(body)}));
}

// One batch item's Scan. `inputs` ends with its length, if the node has lengths.
Values scanBatchItem(Rewriter& rewriter, const Node& node, Values inputs) {
  const Attributes attributes{bodyAttribute(&node.attributes.graph("body")),
                              *node.attributes.find("num_scan_inputs"),
                              {"scan_input_directions", node.attributes.integers("directions")}};
  const auto scan = [&] { return rewriter.emitMany("Scan", inputs, std::ssize(node.outputs), attributes); };
  if (node.input(0) == nullptr) return scan();

  Value* zero = rewriter.integers({0});
  Value* length = rewriter.emit("Reshape", {inputs.back(), rewriter.integers({1})});
  inputs.pop_back();
  Value* unused = rewriter.emit("Sub", {rewriter.emit("Shape", {inputs.back()}, {{"end", 1}}), length});
  Value* pads = rewriter.emit("Concat", {zero, unused}, {{"axis", 0}});
  const size_t states = inputs.size() - node.attributes.integer("num_scan_inputs");
  for (size_t i = states; i < inputs.size(); ++i)
    inputs[i] = rewriter.emit("Slice", {inputs[i], zero, length});
  Values outputs = scan();
  for (size_t i = states; i < outputs.size(); ++i)
    outputs[i] = rewriter.emit("Pad", {outputs[i], pads, nullptr, zero});
  return outputs;
}

void expandBatchedScan(Rewriter& rewriter, const Node& node) {
  Values inputs(node.inputs.begin() + 1, node.inputs.end());
  if (node.input(0) != nullptr) inputs.push_back(node.input(0));
  Graph* body = rewriter.subgraph(typesOf(inputs),
                                  [&](const Values& item) { return scanBatchItem(rewriter, node, item); });
  const Attributes attributes{bodyAttribute(body), {"num_scan_inputs", inputs.size()}};
  rewriter.replaceOutputs(node, rewriter.emitMany("Scan", inputs, std::ssize(node.outputs), attributes));
}

// A body gets its trip number and its condition as vectors of one element if it declares them so.
void expandVectorCounter(Rewriter& rewriter, const Node& node) {
  Graph& declared = node.attributes.graph("body");
  const auto isVector = [&](int input) { return !declared.inputInfo[input].dims.empty(); };
  if (!isVector(0) && !isVector(1)) return;
  Graph* body = rewriter.subgraph(typesOf(declared.inputs), [&](Values inputs) {
    for (const int input : {0, 1}) {
      if (isVector(input))
        inputs[input] = rewriter.emit("Unsqueeze", {inputs[input], rewriter.integers({0})});
    }
    return rewriter.inlineGraph(declared, inputs);
  });
  body->outputInfo = declared.outputInfo;
  rewriter.replaceOutputs(node, rewriter.emitLike(node, node.inputs, {bodyAttribute(body)}));
}

}  // namespace

void expandLoops(Rewriter& rewriter, const Node& node) {
  if (node.op == "SequenceMap") expandSequenceMap(rewriter, node);
  if (node.op == "Loop") expandVectorCounter(rewriter, node);
  if (node.op == "Scan" && node.opset < 9) expandBatchedScan(rewriter, node);
}

}  // namespace plateau
