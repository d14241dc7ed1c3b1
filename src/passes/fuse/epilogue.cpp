// What follows a product or a convolution moves into it.
//
// A factor or a term for each channel has two places to go (see ops/products/fused_product.h). Early, in the
// weights and the bias, it costs nothing and an activation can still follow, but the arithmetic is
// reordered. Late, in the scale and the shift, it happens as the file says, but there is room for only one
// factor and then one term.
#include <algorithm>
#include <cmath>

#include "ops/elementwise/activation_attributes.h"
#include "passes/framework/pattern.h"
#include "passes/framework/rounding.h"
#include "passes/lower/fused_node.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau::fused {
namespace {

using namespace pattern;

bool isFloat32(const Rewriter& /*rewriter*/, const Value& value) { return value.type == DataType::Float32; }

constexpr Hole result{isFloat32}, operand;
constexpr auto kResult = result.is(Op(kProduct)() | Op(kConv)());
constexpr auto kFollowed = (kResult + operand) | (kResult - operand) | (kResult * operand) |
                           (kResult / operand) | Op("BatchNormalization")(kResult);

// The size of a constant's largest element, or NaN if it holds one. Long vectors are not read until the
// weights load; they are taken for trained parameters, of about 1.
double largest(const Value* constant, int depthLeft = 8) {
  if (const Tensor* known = constant->known()) {
    double most = 0;
    for (int64_t index = 0; index < known->count() && !std::isnan(most); ++index)
      most = std::max(std::fabs(known->realAt(index)), most);
    return most;
  }
  const Node* recipe = constant->producer;
  if (recipe == nullptr || depthLeft == 0) return 1;
  const auto input = [&](int index) { return largest(recipe->input(index), depthLeft - 1); };
  if (recipe->op == kPackChannels || recipe->op == "Neg") return input(0);
  if (recipe->op == "Add") return input(0) + input(1);
  return recipe->op == "Mul" ? input(0) * input(1) : 1;
}

// `a op b`, where a null operand is left out.
Value* combine(Rewriter& rewriter, std::string_view op, Value* a, Value* b) {
  return a == nullptr ? b : b == nullptr ? a : rewriter.emit(op, {a, b});
}

bool applyEarly(Rewriter& rewriter, Draft& draft, Value* factor, Value* term) {
  Rewriter::Values& inputs = draft.inputs;
  if (draft.hasActivation() || inputs[kScale] != nullptr) return false;
  Value* scale = inputs[kWeightScale];
  Value* bias = inputs[kBias];
  if (factor != nullptr) {
    if (!draft.attributes.flag("packs") || inputs[kWeights]->type != DataType::Float32) return false;
    scale = combine(rewriter, "Mul", scale, factor);
    if (!isModerateFactor(largest(scale))) return false;
    if (bias != nullptr) bias = rewriter.emit("Mul", {bias, factor});
  } else if (bias != nullptr && scale == nullptr) {
    // A term straight after the bias may be there to cancel it.
    return false;
  }
  for (const Value* offset : {bias, term}) {
    if (offset != nullptr && !isModerateOffset(largest(offset))) return false;
  }
  inputs[kWeightScale] = scale;
  inputs[kBias] = combine(rewriter, "Add", bias, term);
  return true;
}

bool applyLate(Rewriter& rewriter, Draft& draft, Value* factor, Value* term) {
  Rewriter::Values& inputs = draft.inputs;
  if (inputs[kScale] == nullptr) {
    inputs[kScale] = factor != nullptr ? factor : draft.perChannel(rewriter, rewriter.scalar(1));
  } else if (factor != nullptr || largest(inputs[kShift]) != 0) {
    return false;
  }
  // Adding -0 changes nothing, not even the sign of a zero.
  inputs[kShift] = term != nullptr ? term : draft.perChannel(rewriter, rewriter.scalar(-0.0));
  return true;
}

// Multiplies the result by `factor` and then adds `term`. Each is per channel, or null.
bool applyAffine(Rewriter& rewriter, Draft& draft, Value* factor, Value* term) {
  return applyEarly(rewriter, draft, factor, term) || applyLate(rewriter, draft, factor, term);
}

bool takesAffine(const Draft& draft) {
  if (draft.inputs[kResidual] != nullptr || draft.channels() < 0) return false;
  // A bias of another shape must reach the operator as it is, to be refused there.
  const Value* bias = draft.inputs[kBias];
  return bias == nullptr ||
         (bias->constantShape() != nullptr && *bias->constantShape() == Shape{draft.channels()});
}

// Only a power of two has an exact reciprocal. With any other, 41 / 41 may not be 1.
bool hasExactReciprocal(const Value* divisor) {
  const double number = Rewriter::knownScalar(divisor).value_or(0);
  int exponent = 0;
  return isModerateFactor(number) && std::fabs(std::frexp(number, &exponent)) == 0.5;
}

bool fuseArithmetic(Rewriter& rewriter, Draft& draft, std::string_view op, Value* other) {
  if (op == "Div" && !hasExactReciprocal(other)) return false;
  if (op == "Div") other = rewriter.emit("Reciprocal", {other});
  if (Value* values = takesAffine(draft) ? draft.perChannel(rewriter, other) : nullptr) {
    if (op == "Sub") values = rewriter.emit("Neg", {values});
    const bool isFactor = op == "Mul" || op == "Div";
    if (applyAffine(rewriter, draft, isFactor ? values : nullptr, isFactor ? nullptr : values)) return true;
  }
  if (op != "Add" || draft.inputs[kResidual] != nullptr) return false;
  draft.inputs[kResidual] = other;
  draft.attributes.set({"residual_may_widen", 1});
  draft.attributes.set({"late_residual", draft.hasActivation() || draft.inputs[kScale] != nullptr});
  return true;
}

bool fuseBatchNorm(Rewriter& rewriter, Draft& draft, const Node& norm) {
  enum Input : uint8_t { Scale = 1, Shift, Mean, Variance };
  if (norm.outputs.size() > 1 || norm.attributes.flag("training_mode") || !takesAffine(draft)) return false;
  if (draft.op == kProduct && draft.rank() != 2) return false;
  for (size_t input = Scale; input < norm.inputs.size(); ++input) {
    const Shape* shape = norm.inputs[input]->constantShape();
    if (shape == nullptr || *shape != Shape{draft.channels()}) return false;
  }
  const auto parameter = [&](Input input) { return rewriter.cast(norm.input(input), DataType::Float32); };
  Value* variance =
      rewriter.emit("Add", {parameter(Variance), rewriter.scalar(norm.attributes.real("epsilon", 1e-5F))});
  Value* factor = rewriter.emit("Div", {parameter(Scale), rewriter.emit("Sqrt", {variance})});
  Value* term = rewriter.emit("Sub", {parameter(Shift), rewriter.emit("Mul", {parameter(Mean), factor})});
  return applyAffine(rewriter, draft, factor, term);
}

Value* fuseActivation(Rewriter& rewriter, const Node& node, const kernels::Activation& activation) {
  const std::optional<Match> found = matchInput(rewriter, node.input(0), kResult);
  if (!found) return nullptr;
  Draft draft(found->node(result));
  if (draft.hasActivation() || draft.inputs[kScale] != nullptr || draft.attributes.flag("late_residual"))
    return nullptr;
  // With fewer channels than a vector has lanes, most of a costly function's work would be wasted.
  if (!activation.isClamp() && draft.channels() >= 0 && draft.channels() < 4) return nullptr;
  setActivation(draft.attributes, activation);
  return draft.emit(rewriter);
}

}  // namespace

void fuseEpilogue(Rewriter& rewriter, const Node& node) {
  if (const std::optional<kernels::Activation> activation = matchActivation(node)) {
    if (Value* fused = fuseActivation(rewriter, node, *activation)) rewriter.replace(node.output(), fused);
    return;
  }
  rewrite(rewriter, node, kFollowed, [&](const Match& found) {
    Draft draft(found.node(result));
    const bool fuses = found[operand] != nullptr ? fuseArithmetic(rewriter, draft, node.op, found[operand])
                                                 : fuseBatchNorm(rewriter, draft, node);
    return fuses ? draft.emit(rewriter) : nullptr;
  });
}

}  // namespace plateau::fused
