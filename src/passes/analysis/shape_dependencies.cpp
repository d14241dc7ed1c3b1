#include "passes/analysis/shape_dependencies.h"

#include <utility>

#include "ops/control/control_flow.h"

namespace plateau {
namespace {

// For each value, by id, those that flow into it across the edge of a subgraph.
using Sources = std::vector<std::vector<Value*>>;

void linkSubgraph(const Node& node, const ControlFlow& control, const Graph& graph, Sources& sources) {
  for (size_t output = 0; output < node.outputs.size(); ++output) {
    sources[node.outputs[output]->id].push_back(graph.outputs[control.firstCarriedResult() + output]);
  }
  for (size_t input = control.firstCarriedInput(); input < graph.inputs.size(); ++input) {
    // Counted from the end, which also suits Scan 8's extra first input.
    Value* initial = node.inputs[node.inputs.size() - graph.inputs.size() + input];
    sources[graph.inputs[input]->id].push_back(initial);
    const int carried = static_cast<int>(input) - control.firstCarriedInput();
    if (carried >= control.carriedCount) continue;
    sources[graph.inputs[input]->id].push_back(graph.outputs[control.firstCarriedResult() + carried]);
    sources[node.outputs[carried]->id].push_back(initial);
  }
}

}  // namespace

void markShapeDependencies(Model& model, bool throughData) {
  Sources sources(model.valueCount());
  std::vector<Value*> pending;
  forEachNode(*model.main, [&](const Node& node) {
    const Traits& traits = node.instance->traits;
    for (Value* output : node.outputs) {
      output->decidesShapes = false;
      if (throughData && traits.sizeDependsOnData) pending.push_back(output);
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == nullptr) continue;
      node.inputs[index]->decidesShapes = false;
      if (traits.readsValues.contains(index)) pending.push_back(node.inputs[index]);
    }
    for (const Attribute& attribute : node.attributes) {
      const ControlFlow* control = attribute.graph != nullptr ? ControlFlow::of(node) : nullptr;
      if (control == nullptr) continue;
      for (Value* input : attribute.graph->inputs) input->decidesShapes = false;
      linkSubgraph(node, *control, *attribute.graph, sources);
      if (control->kind == ControlFlow::Kind::Loop) pending.push_back(attribute.graph->outputs[0]);
    }
  });
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (std::exchange(value->decidesShapes, true)) continue;
    pending.insert(pending.end(), sources[value->id].begin(), sources[value->id].end());
    const Node* node = value->producer;
    if (node == nullptr || value->constant != nullptr || ControlFlow::of(*node) != nullptr) continue;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      Value* input = node->inputs[index];
      if (input != nullptr && !node->instance->traits.readsShapeOnly.contains(index))
        pending.push_back(input);
    }
  }
}

}  // namespace plateau
