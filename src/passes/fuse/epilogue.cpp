// What follows a product or a convolution moves into its weights, its bias and its store.
#include <cmath>

#include "ops/elementwise/activation_attributes.h"
#include "passes/lower/fused_node.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau::fused {
namespace {

// `value op operand`, where a missing value is the operation's neutral element.
Value* combine(Rewriter& rewriter, std::string_view op, Value* value, Value* operand) {
  return value != nullptr ? rewriter.emit(op, {value, operand}) : operand;
}

// Multiplies the result by `factor` and then adds `term`. Each is per channel, or null.
void applyAffine(Rewriter& rewriter, Draft& draft, Value* factor, Value* term) {
  Rewriter::Values& inputs = draft.inputs;
  const bool scalesWeights = draft.attributes.flag("packs") && inputs[kWeights]->type == DataType::Float32;
  const bool isEarly =
      !draft.hasActivation() && inputs[kScale] == nullptr && (factor == nullptr || scalesWeights);
  Value*& scale = inputs[isEarly ? kWeightScale : kScale];
  Value*& shift = inputs[isEarly ? kBias : kShift];
  if (factor != nullptr) {
    scale = combine(rewriter, "Mul", scale, factor);
    if (shift != nullptr) shift = rewriter.emit("Mul", {shift, factor});
  }
  if (term != nullptr) shift = combine(rewriter, "Add", shift, term);
  if (isEarly) return;
  if (scale == nullptr) scale = draft.perChannel(rewriter, rewriter.scalar(1));
  if (shift == nullptr) shift = draft.perChannel(rewriter, rewriter.scalar(-0.0));
}

bool takesAffine(const Draft& draft) {
  if (draft.inputs[kResidual] != nullptr || draft.channels() < 0) return false;
  // A bias of another shape must reach the operator as it is, to be refused there.
  const Value* bias = draft.inputs[kBias];
  return bias == nullptr ||
         (bias->constantShape() != nullptr && *bias->constantShape() == Shape{draft.channels()});
}

bool fuseArithmetic(Rewriter& rewriter, Draft& draft, std::string_view op, Value* operand) {
  // Dividing by a constant is multiplying by its reciprocal, unless that overflows.
  if (op == "Div" && !std::isnormal(static_cast<float>(Rewriter::knownScalar(operand).value_or(0))))
    return false;
  if (Value* values = takesAffine(draft) ? draft.perChannel(rewriter, operand) : nullptr) {
    if (op == "Div") values = rewriter.emit("Div", {rewriter.scalar(1), values});
    if (op == "Sub") values = rewriter.emit("Neg", {values});
    const bool isFactor = op == "Mul" || op == "Div";
    applyAffine(rewriter, draft, isFactor ? values : nullptr, isFactor ? nullptr : values);
    return true;
  }
  if (op != "Add" || draft.inputs[kResidual] != nullptr) return false;
  draft.inputs[kResidual] = operand;
  draft.attributes.set({"residual_may_widen", 1});
  draft.attributes.set({"late_residual", draft.hasActivation() || draft.inputs[kScale] != nullptr});
  return true;
}

bool fuseBatchNorm(Rewriter& rewriter, Draft& draft, const Node& norm) {
  if (norm.outputs.size() > 1 || norm.attributes.flag("training_mode") || !takesAffine(draft)) return false;
  if (draft.op == kProduct && draft.rank() != 2) return false;
  for (size_t input = 1; input < norm.inputs.size(); ++input) {
    const Shape* shape = norm.inputs[input]->constantShape();
    if (shape == nullptr || *shape != Shape{draft.channels()}) return false;
  }
  const auto parameter = [&](int input) { return rewriter.cast(norm.input(input), DataType::Float32); };
  Value* variance =
      rewriter.emit("Add", {parameter(4), rewriter.scalar(norm.attributes.real("epsilon", 1e-5F))});
  Value* factor = rewriter.emit("Div", {parameter(1), rewriter.emit("Sqrt", {variance})});
  applyAffine(rewriter, draft, factor,
              rewriter.emit("Sub", {parameter(2), rewriter.emit("Mul", {parameter(3), factor})}));
  return true;
}

bool fuseActivation(Draft& draft, const kernels::Activation& activation) {
  if (draft.hasActivation() || draft.inputs[kScale] != nullptr || draft.attributes.flag("late_residual"))
    return false;
  // Rows narrower than a vector would waste most of a long function's work.
  if (!activation.isClamp() && draft.channels() >= 0 && draft.channels() < 4) return false;
  setActivation(draft.attributes, activation);
  return true;
}

bool fuseInto(Rewriter& rewriter, Draft& draft, const Node& node, int side) {
  if (node.op == "Add" || node.op == "Mul")
    return fuseArithmetic(rewriter, draft, node.op, node.input(1 - side));
  if (side != 0) return false;
  if (node.op == "Sub" || node.op == "Div") return fuseArithmetic(rewriter, draft, node.op, node.input(1));
  if (node.op == "BatchNormalization") return fuseBatchNorm(rewriter, draft, node);
  const std::optional<kernels::Activation> activation = matchActivation(node);
  return activation && fuseActivation(draft, *activation);
}

}  // namespace

void fuseEpilogue(Rewriter& rewriter, const Node& node) {
  for (const int side : {0, 1}) {
    std::optional<Draft> draft = Draft::behind(rewriter, node.input(side));
    if (draft && fuseInto(rewriter, *draft, node, side))
      return rewriter.replace(node.output(), draft->emit(rewriter));
  }
}

}  // namespace plateau::fused
