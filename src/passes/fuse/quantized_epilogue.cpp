// What follows a quantised product moves into its store: the cast and scales that dynamic quantisation
// writes, a bias, and then an activation or a QuantizeLinear.
#include <optional>

#include "ops/products/block_product.h"
#include "ops/products/quantized_product.h"
#include "passes/framework/pattern.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau {
namespace {

using namespace pattern;
using In = IntegerInput;

bool hasNoActivation(const Rewriter& rewriter, const Value& value) {
  const Node* node = rewriter.producer(&value);
  return node != nullptr && node->op.starts_with("plateau.") &&
         getActivation(node->attributes).kind == kernels::Activation::Kind::None;
}

constexpr Hole result{hasNoActivation}, inputScale, weightScales, addend;
constexpr auto kIntegerResult = result.is(Op("plateau.IntegerMatMul")() | Op("plateau.IntegerConv")());
constexpr auto kResult = kIntegerResult | result.is(Op("plateau.BlockMatMul")() | Op("plateau.BlockConv")());

constexpr auto kBothScales = shared(inputScale.is(Op("DynamicQuantizeLinear")()) * weightScales);
constexpr auto kScaled = Op("Cast")(kIntegerResult) * (kBothScales | weightScales);
constexpr auto kBiased = kResult + addend;
constexpr auto kQuantized = Op("QuantizeLinear")(kIntegerResult);

// A copy of a quantised product, to be changed and emitted in its place.
class Product {
 public:
  explicit Product(const Match& found) : Product(found.node(result)) {}

  bool isInteger() const { return op_.starts_with("plateau.Integer"); }
  Value*& bias() { return inputs[isInteger() ? int{In::Bias} : int{BlockInput::Bias}]; }
  Value* emit(Rewriter& rewriter) const { return rewriter.emit(op_, inputs, attributes); }

  // Whether `value` is a constant with one element for each column, or if allowed one for all, that
  // leaves the product's shape as it is.
  bool broadcastsByColumn(const Value* value, bool mayBeSingle) const {
    const Shape* shape = value->constantShape();
    if (shape == nullptr || column_.empty() || shape->rank() > column_.rank()) return false;
    if (mayBeSingle && shape->count() == 1) return true;
    return shape->count() == column_.count() &&
           *shape == column_.slice(column_.rank() - shape->rank(), column_.rank());
  }

  Rewriter::Values inputs;
  Attributes attributes;

 private:
  explicit Product(const Node& node) : inputs(node.inputs), attributes(node.attributes), op_(node.op) {
    inputs.resize(isInteger() ? int{In::Count} : int{BlockInput::Count});
    const Shape* weights = inputs[In::B]->constantShape();
    const Shape filters(attributes.integers("filters"));
    if (!isInteger()) weights = &filters;
    if (op_ == "plateau.BlockMatMul") {
      column_ = {attributes.integer("N")};
    } else if (weights != nullptr && op_.ends_with("Conv") && weights->rank() > 2) {
      column_ = Shape::filled(weights->rank(), 1);
      column_[1] = (*weights)[0];
    } else if (weights != nullptr && weights->rank() == 2) {
      column_ = {(*weights)[attributes.flag("transB") ? 0 : 1]};
    }
    if (attributes.flag("gemm") && column_.rank() == 1) column_.insert(0, 1);
  }

  std::string_view op_;
  // The shape of an operand with one element for each column, at the least rank that the result can have.
  // Empty if unknown.
  Shape column_;
};

Value* flattened(Rewriter& rewriter, Value* value) {
  return value->constantShape()->rank() <= 1 ? value
                                             : rewriter.emit("Reshape", {value, rewriter.integers({-1})});
}

Value* fuseScales(Rewriter& rewriter, const Match& found) {
  Product fused(found);
  Value* scales = found[weightScales];
  if (found[result]->type != DataType::Int32 || scales->type != DataType::Float32) return nullptr;
  if (!fused.broadcastsByColumn(scales, true)) return nullptr;
  fused.inputs[In::AScale] = found[inputScale];
  fused.inputs[In::BScale] = flattened(rewriter, scales);
  return fused.emit(rewriter);
}

Value* fuseBias(Rewriter& rewriter, const Match& found) {
  Product fused(found);
  if (found[result]->type != DataType::Float32 || fused.bias() != nullptr) return nullptr;
  if (!fused.broadcastsByColumn(found[addend], false)) return nullptr;
  fused.bias() = found[addend];
  return fused.emit(rewriter);
}

Value* fuseQuantize(Rewriter& rewriter, const Node& node, const Match& found) {
  Value* scale = node.input(1);
  Value* zero = node.input(2);
  const DataType type = node.output()->type;
  if (found[result]->type != DataType::Float32 || scale->type != DataType::Float32) return nullptr;
  if (scale->constantShape() == nullptr || scale->constantShape()->count() != 1) return nullptr;
  if (!kByteTypes.contains(type) || node.attributes.has("precision")) return nullptr;
  Product fused(found);
  fused.inputs[In::CScale] = scale;
  fused.inputs[In::CZero] = zero != nullptr ? zero : rewriter.scalar(0, type);
  return fused.emit(rewriter);
}

}  // namespace

void fuseQuantizedEpilogue(Rewriter& rewriter, const Node& node) {
  if (rewrite(rewriter, node, kScaled, [&](const Match& found) { return fuseScales(rewriter, found); }) ||
      rewrite(rewriter, node, kBiased, [&](const Match& found) { return fuseBias(rewriter, found); }) ||
      rewrite(rewriter, node, kQuantized,
              [&](const Match& found) { return fuseQuantize(rewriter, node, found); }))
    return;
  const std::optional<kernels::Activation> activation = matchActivation(node);
  const std::optional<Match> found = activation ? matchInput(rewriter, node.input(0), kResult) : std::nullopt;
  if (!found) return;
  Product fused(*found);
  setActivation(fused.attributes, *activation);
  rewriter.replace(node.output(), fused.emit(rewriter));
}

}  // namespace plateau
