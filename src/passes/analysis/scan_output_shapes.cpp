#include "passes/analysis/scan_output_shapes.h"

#include <algorithm>
#include <list>
#include <optional>
#include <vector>

#include "graph/problems.h"
#include "ops/control/control_flow.h"

namespace plateau {
namespace {

// Gives an operator's prepare its inputs' shapes, and the elements of known constants.
class ShapeFrame final : public CallFrame {
 public:
  void relayout(int input, const Strides& strides) override {
    Tensor& copy = tensors.emplace_back(*inputs[input]);
    copy.strides = strides;
    copy.data = nullptr;
    inputs[input] = &copy;
  }

  std::list<Tensor> tensors;
};

// The shapes that values have when every open dimension of the model's inputs has one size. A value has none
// if it depends on elements, on a branch, or on an operator that refuses that size.
class ShapeProbe {
 public:
  ShapeProbe(const Model& model, int64_t openSize) : shapes_(model.valueCount()) {
    const Graph& main = *model.main;
    for (size_t input = 0; input < main.inputs.size(); ++input) {
      if (!main.inputInfo[input].hasRank) continue;
      Shape& shape = shapes_[main.inputs[input]->id].emplace(main.inputInfo[input].dims);
      std::ranges::replace(shape, ValueInfo::kOpen, openSize);
    }
    visit(main);
  }

  std::optional<Shape> of(const Value* value) const {
    return value->constant != nullptr ? *value->constantShape() : shapes_[value->id];
  }

 private:
  void visit(const Graph& graph) {
    for (const Node* node : graph.nodes) {
      const ControlFlow* control = ControlFlow::of(*node);
      if (control == nullptr) tryPrepare(*node);
      for (const Attribute& attribute : node->attributes) {
        if (attribute.graph == nullptr || control == nullptr) continue;
        enterFirstTrip(*node, *control, *attribute.graph);
        visit(*attribute.graph);
      }
    }
  }

  void enterFirstTrip(const Node& node, const ControlFlow& control, const Graph& body) {
    for (int input = 0; input < std::ssize(body.inputs); ++input) {
      std::optional<Shape> shape = input < control.firstCarriedInput() ? Shape{} : of(node.input(input));
      const int scanned = input - control.firstCarriedInput() - control.carriedCount;
      if (shape && scanned >= 0) {
        const int64_t axis = control.scanInputs[scanned].axis;
        if (axis < -shape->rank() || axis >= shape->rank()) continue;
        shape->erase(normalizeAxis(axis, shape->rank()));
      }
      shapes_[body.inputs[input]->id] = shape;
    }
  }

  // Not inlined, as an Error is large and visit is recursive.
  [[gnu::noinline]] void tryPrepare(const Node& node) {
    errorOf([&] { prepare(node); });
  }

  void prepare(const Node& node) {
    const Traits& traits = node.instance->traits;
    if (traits.sizeDependsOnData) return;
    ShapeFrame frame;
    std::vector<const Tensor*> inputs(node.inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (input == nullptr || (inputs[index] = input->known()) != nullptr) continue;
      const std::optional<Shape> shape = of(input);
      if (!shape || isSequence(input->type) || traits.readsValues.contains(index)) return;
      shape->count();  // Fails if that is too many.
      inputs[index] = &frame.tensors.emplace_back(Tensor::contiguous(input->type, *shape));
    }
    std::vector<OutputPlan> plans;
    for (const Value* output : node.outputs)
      plans.push_back(
          {.tensor = &frame.tensors.emplace_back(Tensor{.type = output->type}), .wanted = output->uses > 0});
    frame.inputs = inputs;
    frame.outputs = plans;
    frame.prepare(*node.instance);
    for (size_t index = 0; index < plans.size(); ++index)
      shapes_[node.outputs[index]->id] = plans[index].tensor->shape;
  }

  // By Value::id.
  std::vector<std::optional<Shape>> shapes_;
};

}  // namespace

void inferScanOutputShapes(const Model& model) {
  std::vector<std::pair<const Value*, Shape*>> undeclared;
  forEachNode(*model.main, [&](const Node& node) {
    if (node.op != "Loop" && node.op != "Scan") return;
    const Graph& body = node.attributes.graph("body");
    auto& outputs = static_cast<ControlFlow&>(*node.instance).scanOutputs;
    for (size_t index = 0, result = body.outputs.size() - outputs.size(); index < outputs.size();
         ++index, ++result) {
      const ValueInfo& info = body.outputInfo[result];
      if (!info.hasRank || std::ranges::contains(info.dims, ValueInfo::kOpen))
        undeclared.emplace_back(body.outputs[result], &outputs[index].declaredShape);
    }
  });
  if (undeclared.empty()) return;
  // Two sizes tell the fixed dimensions from the open ones. Most strides divide both.
  std::vector<std::optional<Shape>> first;
  {
    const ShapeProbe probe(model, 32);
    for (const auto& [element, shape] : undeclared) first.push_back(probe.of(element));
  }
  const ShapeProbe probe(model, 64);
  for (size_t index = 0; index < undeclared.size(); ++index) {
    const std::optional<Shape> second = probe.of(undeclared[index].first);
    if (!first[index] || !second || first[index]->rank() != second->rank()) continue;
    Shape& shape = *undeclared[index].second;
    if (shape.rank() != second->rank()) shape = Shape::filled(second->rank(), 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((*first[index])[axis] == (*second)[axis]) shape[axis] = (*second)[axis];
    }
  }
}

}  // namespace plateau
