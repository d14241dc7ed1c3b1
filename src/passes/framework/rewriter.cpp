#include "passes/framework/rewriter.h"

#include <algorithm>
#include <utility>

#include "graph/current_value.h"
#include "ops/control/control_flow.h"
#include "ops/framework/registry.h"
#include "passes/analysis/shapes.h"
#include "passes/framework/constant_folding.h"

namespace plateau {
namespace {

bool isUnused(const Node& node) {
  return std::ranges::all_of(node.outputs, [](const Value* output) { return output->uses == 0; });
}

void countUses(const Node& node) {
  for (Value* input : node.inputs) {
    if (input != nullptr) ++input->uses;
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph != nullptr) ++attribute.graph->owners;
  }
}

void countUses(const Graph& graph) {
  for (const Node* node : graph.nodes) {
    countUses(*node);
    for (const Attribute& attribute : node->attributes) {
      if (attribute.graph != nullptr) countUses(*attribute.graph);
    }
  }
  for (Value* output : graph.outputs) ++output->uses;
}

}  // namespace

template <typename Visit>
void Rewriter::walk(Graph& graph, const Visit& visit) {
  Graph* outerGraph = std::exchange(graph_, &graph);
  const Node* outerNode = visiting_;
  for (Node* node : std::exchange(graph.nodes, {})) {
    if (node->removed) continue;
    for (Value*& input : node->inputs) input = current(input);
    // What earlier passes did may have made a shape knowable.
    for (const Value* output : node->outputs) output->isShapeTried = false;
    visiting_ = node;
    try {
      visit(*node);
    } catch (Error& error) {
      if (error.code != ErrorCode::OutOfMemory) error.locate(node->name, node->op);
      throw;
    }
    if (isUnused(*node)) remove(*node);
    graph.nodes.push_back(node);
  }
  for (Value*& output : graph.outputs) output = current(output);
  dropUnused(graph);
  graph_ = outerGraph;
  visiting_ = outerNode;
}

void Rewriter::dropUnused(Graph& graph) {
  for (Node* node : graph.nodes) {
    if (isUnused(*node)) remove(*node);
  }
  std::erase_if(graph.nodes, [](const Node* node) { return node->removed; });
}

void Rewriter::instantiateAll() {
  countUses(*model_.main);
  declareInputShapes(*model_.main);
  instantiateGraph(*model_.main);
}

void Rewriter::instantiateGraph(Graph& graph) {
  walk(graph, [this](Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph == nullptr) continue;
      ControlFlow::typeSubgraphInputs(node);
      instantiateGraph(*attribute.graph);
    }
    replaceOutputs(node, instantiate(node));
  });
}

void Rewriter::sweep(const std::function<void(Rewriter&, const Node&)>& rule) {
  folds_ = true;
  sweepGraph(*model_.main, rule);
  // Removing a node can leave unused ones in a subgraph that was visited before.
  forEachNode(*model_.main, [](Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph != nullptr)
        std::erase_if(attribute.graph->nodes, [](const Node* inner) { return inner->removed; });
    }
  });
}

void Rewriter::sweepGraph(Graph& graph, const std::function<void(Rewriter&, const Node&)>& rule) {
  walk(graph, [&](Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph != nullptr) sweepGraph(*attribute.graph, rule);
    }
    const Values constants = folder_.fold(node);
    if (constants.empty()) return rule(*this, node);
    replaceOutputs(node, constants);
  });
}

// Returns the node's outputs, or those of a copy that is wrapped in casts.
Rewriter::Values Rewriter::instantiate(Node& node) {
  Setup setup(node, model_.strings);
  node.instance = constructOperator(setup);
  requireAttributesRead(node.attributes);
  Values inputs = node.inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] != nullptr)
      inputs[index] = implicitCast(inputs[index], setup.kernelInputTypes()[index]);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index)
    node.outputs[index]->type = setup.outputTypes()[index];
  if (inputs == node.inputs) return node.outputs;
  Values outputs = emitLike(node, inputs, node.attributes);
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = implicitCast(outputs[index], node.outputs[index]->type);
  }
  return outputs;
}

Rewriter::Values Rewriter::add(std::string_view op, int opset, const Values& inputs, size_t outputs,
                               const Attributes& attributes) {
  Node& node = *model_.addNode();
  node.op = op;
  node.name = visiting_->name;
  node.opset = opset;
  node.attributes = attributes;
  node.graph = graph_;
  for (Value* input : inputs) node.inputs.push_back(current(input));
  while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  while (node.outputs.size() < outputs) node.outputs.emplace_back(model_.addValue())->producer = &node;
  Values results = instantiate(node);
  if (results != node.outputs) return results;
  if (Values constants = folds_ ? folder_.fold(node) : Values{}; !constants.empty()) return constants;
  countUses(node);
  graph_->nodes.push_back(&node);
  return results;
}

Value* Rewriter::emit(std::string_view op, const Values& inputs, const Attributes& attributes) {
  return emitMany(op, inputs, 1, attributes)[0];
}

Rewriter::Values Rewriter::emitMany(std::string_view op, const Values& inputs, int outputs,
                                    const Attributes& attributes) {
  return add(op, limits::kNewestOpset, inputs, outputs, attributes);
}

Rewriter::Values Rewriter::emitLike(const Node& original, const Values& inputs,
                                    const Attributes& attributes) {
  return add(original.op, original.opset, inputs, original.outputs.size(), attributes);
}

Value* Rewriter::cast(Value* value, DataType type) {
  return value->type == type ? value : emit("Cast", {value}, {{"to", type}});
}

Value* Rewriter::implicitCast(Value* value, DataType type) {
  return value->type == type ? value : emit("Cast", {value}, {{"to", type}, {"implicit", 1}});
}

void Rewriter::replace(Value* output, Value* replacement) {
  replacement = current(replacement);
  if (output == replacement) return;
  require(output->type == replacement->type, "its output is {} where {} is needed", replacement->type,
          output->type);
  if (replacement->shape == nullptr && replacement->producer != nullptr) replacement->shape = output->shape;
  replacement->uses += std::exchange(output->uses, 0);
  output->replacement = replacement;
}

void Rewriter::replaceOutputs(const Node& node, const Values& replacements) {
  for (size_t index = 0; index < std::min(node.outputs.size(), replacements.size()); ++index) {
    if (replacements[index] != nullptr) replace(node.outputs[index], replacements[index]);
  }
}

// Also removes every node that only this one needed.
void Rewriter::remove(Node& node) {
  std::vector<Node*> unused{&node};
  const auto release = [&](Value* value) {
    value = current(value);
    if (value == nullptr || --value->uses > 0 || value->constant != nullptr || value->producer == nullptr)
      return;
    if (isUnused(*value->producer)) unused.push_back(value->producer);
  };
  while (!unused.empty()) {
    Node& next = *unused.back();
    unused.pop_back();
    if (std::exchange(next.removed, true)) continue;
    next.instance.reset();
    for (Value* input : next.inputs) release(input);
    for (const Attribute& attribute : next.attributes) {
      if (attribute.graph == nullptr || --attribute.graph->owners > 0) continue;
      for (Value* output : attribute.graph->outputs) release(output);
    }
  }
}

Value* Rewriter::scalar(double value, DataType type) {
  return cast(type == DataType::Float32 ? scalarOf(static_cast<float>(value), type)
                                        : scalarOf(value, DataType::Float64),
              type);
}

Value* Rewriter::integers(const Shape& values) {
  Shape elements = values;
  return constant(Tensor::contiguous(DataType::Int64, {values.rank()}, elements.begin()));
}

Graph* Rewriter::subgraph(const std::vector<DataType>& inputTypes,
                          const std::function<Values(const Values&)>& build) {
  Graph* graph = model_.addGraph();
  for (const DataType type : inputTypes) graph->inputs.emplace_back(model_.addValue())->type = type;
  Graph* outer = std::exchange(graph_, graph);
  graph->outputs = build(graph->inputs);
  graph_ = outer;
  for (Value* output : graph->outputs) ++output->uses;
  graph->inputInfo.resize(graph->inputs.size());
  graph->outputInfo.resize(graph->outputs.size());
  dropUnused(*graph);
  return graph;
}

Rewriter::Values Rewriter::inlineGraph(Graph& body, const Values& arguments) {
  for (size_t index = 0; index < arguments.size(); ++index) replace(body.inputs[index], arguments[index]);
  for (Node* node : std::exchange(body.nodes, {})) graph_->nodes.emplace_back(node)->graph = graph_;
  return body.outputs;
}

const Node* Rewriter::producer(const Value* value, std::string_view op) const {
  const Node* node = value != nullptr ? value->producer : nullptr;
  return node != nullptr && node->graph == graph_ && (op.empty() || node->op == op) ? node : nullptr;
}

const Node* Rewriter::soleProducer(const Value* value, std::string_view op) const {
  const Node* node = producer(value, op);
  return node != nullptr && value->uses == 1 ? node : nullptr;
}

const Node* Rewriter::derivation(const Value* value, std::string_view op) {
  const Node* node = value != nullptr && value->constant != nullptr ? value->producer : nullptr;
  return node != nullptr && node->op == op ? node : nullptr;
}

std::optional<double> Rewriter::knownScalar(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->known() : nullptr;
  if (tensor == nullptr || tensor->count() != 1) return std::nullopt;
  return tensor->realAt(0);
}

std::optional<Shape> Rewriter::knownIntegers(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->known() : nullptr;
  if (tensor == nullptr || !kIntegerTypes.contains(tensor->type) || tensor->count() > limits::kRank)
    return std::nullopt;
  Shape list;
  for (int64_t index = 0; index < tensor->count(); ++index) list.push(tensor->integerAt(index));
  return list;
}

}  // namespace plateau
