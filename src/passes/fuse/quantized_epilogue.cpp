// What follows a quantised product moves into its store: the cast and scales that dynamic quantisation
// writes, a bias, and then an activation or a QuantizeLinear.
#include <optional>

#include "ops/products/block_product.h"
#include "ops/products/quantized_product.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau {
namespace {

using In = IntegerInput;

// A product that only one node reads, and that has no activation yet.
class Product {
 public:
  static std::optional<Product> making(const Rewriter& rewriter, const Value* value, DataType type) {
    const Node* node = rewriter.soleProducer(value);
    if (node == nullptr || value->type != type) return {};
    if (!node->op.starts_with("plateau.Integer") && !node->op.starts_with("plateau.Block")) return {};
    if (getActivation(node->attributes).kind != kernels::Activation::Kind::None) return {};
    return Product(*node);
  }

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
  // The shape of a per-column operand at the result's least rank. Empty if unknown.
  Shape column_;
};

Value* flattened(Rewriter& rewriter, Value* value) {
  return value->constantShape()->rank() <= 1 ? value
                                             : rewriter.emit("Reshape", {value, rewriter.integers({-1})});
}

// Cast(product) * (the input's scale * the weights' scales).
Value* fuseScales(Rewriter& rewriter, const Value* reals, Value* scales) {
  const Node* cast = rewriter.soleProducer(reals, "Cast");
  if (cast == nullptr || reals->type != DataType::Float32) return nullptr;
  std::optional<Product> product = Product::making(rewriter, cast->input(0), DataType::Int32);
  if (!product) return nullptr;
  if (const Node* both = rewriter.producer(scales, "Mul")) {
    const size_t side = both->input(0)->constant != nullptr ? 1 : 0;
    if (rewriter.producer(both->input(side), "DynamicQuantizeLinear") == nullptr) return nullptr;
    product->inputs[In::AScale] = both->input(side);
    scales = both->input(1 - side);
  }
  if (!product->broadcastsByColumn(scales, true)) return nullptr;
  product->inputs[In::BScale] = flattened(rewriter, scales);
  return product->emit(rewriter);
}

Value* fuseBias(Rewriter& rewriter, const Value* reals, Value* bias) {
  std::optional<Product> product = Product::making(rewriter, reals, DataType::Float32);
  if (!product || product->bias() != nullptr || !product->broadcastsByColumn(bias, false)) return nullptr;
  product->bias() = bias;
  return product->emit(rewriter);
}

Value* fuseQuantize(Rewriter& rewriter, const Node& node) {
  std::optional<Product> product = Product::making(rewriter, node.input(0), DataType::Float32);
  const Value* scale = node.input(1);
  Value* zero = node.input(2);
  const DataType type = node.output()->type;
  if (!product || !product->isInteger() || scale->type != DataType::Float32) return nullptr;
  if (scale->constantShape() == nullptr || scale->constantShape()->count() != 1) return nullptr;
  if ((type != DataType::Int8 && type != DataType::UInt8) || node.attributes.has("precision")) return nullptr;
  product->inputs[In::CScale] = node.input(1);
  product->inputs[In::CZero] = zero != nullptr ? zero : rewriter.scalar(0, type);
  return product->emit(rewriter);
}

Value* fuse(Rewriter& rewriter, const Node& node) {
  if (node.op == "QuantizeLinear") return fuseQuantize(rewriter, node);
  if (node.op == "Mul" || node.op == "Add") {
    const auto fuseSides = node.op == "Mul" ? fuseScales : fuseBias;
    Value* fused = fuseSides(rewriter, node.input(0), node.input(1));
    return fused != nullptr ? fused : fuseSides(rewriter, node.input(1), node.input(0));
  }
  const std::optional<kernels::Activation> activation = matchActivation(node);
  if (!activation) return nullptr;
  std::optional<Product> product = Product::making(rewriter, node.input(0), DataType::Float32);
  if (!product) return nullptr;
  setActivation(product->attributes, *activation);
  return product->emit(rewriter);
}

}  // namespace

void fuseQuantizedEpilogue(Rewriter& rewriter, const Node& node) {
  if (Value* fused = fuse(rewriter, node)) rewriter.replace(node.output(), fused);
}

}  // namespace plateau
