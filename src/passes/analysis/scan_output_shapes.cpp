#include "passes/analysis/scan_output_shapes.h"

#include <algorithm>
#include <utility>

#include "ops/control/control_flow.h"
#include "passes/analysis/shapes.h"

namespace plateau {
namespace {

// Gives a body's inputs the shapes that they have in the first trip. Later trips may have others, so no pass
// may run after this.
void enterFirstTrip(const Node& node, const ControlFlow& control, const Graph& body) {
  for (int input = 0; input < std::ssize(body.inputs); ++input) {
    Exprs dims;
    if (input >= control.firstCarriedInput()) {
      const SymbolicTensor* initial = shapeOf(node.input(input));
      if (initial == nullptr) continue;
      dims = initial->dims;
    }
    if (const int scanned = input - control.firstCarriedInput() - control.carriedCount; scanned >= 0) {
      const int64_t axis = control.scanInputs[scanned].axis;
      if (axis < -std::ssize(dims) || axis >= std::ssize(dims)) continue;
      dims.erase(dims.begin() + normalizeAxis(axis, static_cast<int>(dims.size())));
    }
    assumeShape(*body.inputs[input], std::move(dims));
  }
}

void describeScanOutputs(ControlFlow& control, const Graph& body) {
  size_t result = body.outputs.size() - control.scanOutputs.size();
  for (ControlFlow::ScanOutput& output : control.scanOutputs) {
    const ValueInfo& info = body.outputInfo[result];
    const Value* element = body.outputs[result++];
    const bool isDeclared = info.hasRank && !std::ranges::contains(info.dims, ValueInfo::kOpen);
    const SymbolicTensor* inferred = isDeclared ? nullptr : shapeOf(element);
    if (inferred == nullptr) continue;
    Shape& shape = output.declaredShape;
    if (shape.rank() != inferred->rank()) shape = Shape::filled(inferred->rank(), 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (inferred->dims[axis].isConstant()) shape[axis] = static_cast<int64_t>(inferred->dims[axis].most());
    }
  }
}

void visit(const Graph& graph) {
  for (const Node* node : graph.nodes) {
    if (ControlFlow::of(*node) == nullptr) continue;
    auto& control = static_cast<ControlFlow&>(*node->instance);
    for (const Attribute& attribute : node->attributes) {
      if (attribute.graph == nullptr) continue;
      enterFirstTrip(*node, control, *attribute.graph);
      visit(*attribute.graph);
      describeScanOutputs(control, *attribute.graph);
    }
  }
}

}  // namespace

void inferScanOutputShapes(const Model& model) {
  const Graph& main = *model.main;
  for (size_t input = 0; input < main.inputs.size(); ++input) {
    if (main.inputInfo[input].hasRank && main.inputInfo[input].dims.empty())
      assumeShape(*main.inputs[input], {});
  }
  visit(main);
}

}  // namespace plateau
