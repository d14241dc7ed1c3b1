#include "passes/analysis/shapes.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "graph/current_value.h"
#include "graph/problems.h"
#include "ops/control/control_flow.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

using Outputs = std::vector<Inference::Output>;

// A file's products and convolutions have no prepare of their own. Their shapes are those of the operator
// that they are lowered to, on their first two inputs.
struct Lowering {
  std::string_view from;
  std::string_view to;
  const char* flag = nullptr;
};
constexpr Lowering kLowerings[] = {
    {"MatMul", fused::kProduct},
    {"MatMulInteger", fused::kProduct},
    {"Gemm", fused::kProduct, "matrices"},
    {"com.microsoft.FusedMatMul", fused::kProduct},
    {"Conv", fused::kConv},
    {"ConvTranspose", fused::kConv, "transposed"},
};

Expr anyLength() { return Expr::unknown(0, kUnlimited, 0); }

Node lowered(const Node& node, const Lowering& lowering) {
  Node standIn{.op = std::string(lowering.to),
               .inputs = {node.inputs[0], node.inputs[1]},
               .outputs = node.outputs,
               .attributes = node.attributes};
  if (lowering.flag != nullptr) standIn.attributes.set({lowering.flag, 1});
  StringTable strings;
  Setup setup(standIn, strings);
  standIn.instance.reset(findOperator(standIn.op)->create(setup));
  standIn.instance->traits = setup.traits();
  return standIn;
}

// Nothing if the operator rejects these inputs, or cannot tell.
std::optional<Outputs> tryInputs(const Node& node, std::vector<Inference::Input> inputs) {
  Outputs outputs(node.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index].tensor.type = node.outputs[index]->type;
  const bool mayBeSizes = !kFloatTypes.contains(node.outputs[0]->type);
  std::optional<Outputs> result;
  errorOf([&] {
    Inference call = Inference::visit(*node.instance, std::move(inputs), std::move(outputs), mayBeSizes);
    if (call.isDecided) result = std::move(call.outputs);
  });
  return result;
}

// Some operators give one rank whatever an input's is, or accept only one: Reshape, Transpose, Shape.
std::optional<Outputs> tryEveryRank(const Node& node, std::vector<Inference::Input> inputs, size_t unknown) {
  std::optional<Outputs> agreed;
  for (int rank = 0; rank <= limits::kRank; ++rank) {
    // Operators check the channels and the last two axes. More open axes would make too many elements.
    Exprs dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(axis == 1 || axis >= rank - 2 ? anyLength() : 2);
    inputs[unknown].tensor = SymbolicTensor::withDims(inputs[unknown].tensor.type, std::move(dims));
    std::optional<Outputs> outputs = tryInputs(node, inputs);
    if (!outputs) continue;
    if (agreed && (*agreed)[0].tensor.rank() != (*outputs)[0].tensor.rank()) return std::nullopt;
    agreed = std::move(outputs);
  }
  if (!agreed) return agreed;
  agreed->resize(1);
  SymbolicTensor& tensor = (*agreed)[0].tensor;
  std::ranges::generate(tensor.dims, anyLength);
  tensor.forgetElements();
  return agreed;
}

std::optional<Outputs> inferOutputs(const Node& node) {
  std::vector<Inference::Input> inputs(node.inputs.size());
  std::optional<size_t> unknown;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Value* value = current(node.inputs[index]);
    if (value == nullptr) continue;
    if (isSequence(value->type)) return std::nullopt;
    inputs[index] = {.isPresent = true, .tensor = {value->type}};
    if (value->constant != nullptr) {
      inputs[index].tensor = SymbolicTensor::of(value->constant->tensor);
      inputs[index].fixed = &value->constant->tensor;
    } else if (value->shape != nullptr) {
      inputs[index].tensor = *value->shape;
    } else if (std::exchange(unknown, index)) {
      return std::nullopt;
    }
  }
  return unknown ? tryEveryRank(node, std::move(inputs), *unknown) : tryInputs(node, std::move(inputs));
}

void infer(const Node& node) {
  for (const Value* output : node.outputs) output->isShapeTried = true;
  if (node.instance == nullptr || ControlFlow::of(node) != nullptr) return;
  const Lowering* lowering = std::ranges::find(kLowerings, node.op, &Lowering::from);
  std::optional<Outputs> outputs;
  errorOf([&] {
    outputs = lowering != std::end(kLowerings) ? inferOutputs(lowered(node, *lowering)) : inferOutputs(node);
  });
  for (size_t index = 0; outputs && index < outputs->size(); ++index) {
    Inference::Output& output = (*outputs)[index];
    if (output.plan.kind == OutputPlan::Kind::Skipped || output.tensor.type == DataType::Undefined) continue;
    for (int axis = 0; axis < output.tensor.rank(); ++axis) {
      if ((output.plan.openAxes >> axis & 1) != 0) output.tensor.dims[axis] = anyLength();
    }
    output.tensor.layout = SymbolicTensor::withDims(output.tensor.type, output.tensor.dims).layout;
    node.outputs[index]->shape = std::make_shared<const SymbolicTensor>(std::move(output.tensor));
  }
}

bool needsInference(const Value* value) {
  return value != nullptr && value->constant == nullptr && value->shape == nullptr && !value->isShapeTried &&
         value->producer != nullptr;
}

}  // namespace

const SymbolicTensor* shapeOf(const Value* value) {
  value = current(value);
  if (value->constant != nullptr && value->shape == nullptr)
    value->shape = std::make_shared<const SymbolicTensor>(SymbolicTensor::of(value->constant->tensor));
  // A graph may be far deeper than the stack.
  for (std::vector<const Value*> pending(needsInference(value) ? 1 : 0, value); !pending.empty();) {
    const Value* next = pending.back();
    const size_t waiting = pending.size();
    if (needsInference(next)) {
      for (const Value* input : next->producer->inputs) {
        if (needsInference(current(input))) pending.push_back(current(input));
      }
      if (pending.size() > waiting) continue;
      infer(*next->producer);
    }
    pending.pop_back();
  }
  return value->shape.get();
}

int rankOf(const Value* value) {
  if (const Shape* constant = value->constantShape()) return constant->rank();
  const SymbolicTensor* shape = shapeOf(value);
  return shape != nullptr ? shape->rank() : -1;
}

void assumeShape(const Value& value, Exprs dims) {
  value.shape = std::make_shared<const SymbolicTensor>(SymbolicTensor::withDims(value.type, std::move(dims)));
}

void declareInputShapes(const Graph& main) {
  for (size_t input = 0; input < main.inputs.size(); ++input) {
    Exprs dims;
    for (const int64_t dim : main.inputInfo[input].dims)
      dims.push_back(dim == ValueInfo::kOpen ? anyLength() : static_cast<double>(dim));
    // An input that is declared without dimensions accepts any shape.
    if (!dims.empty()) assumeShape(*main.inputs[input], std::move(dims));
  }
}

}  // namespace plateau
