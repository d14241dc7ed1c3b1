// A product, convolution or Gather whose weights come from DequantizeLinear reads their codes instead, so
// the weights are never floats all at once. If the other operand is dequantised too, the sums are integers.
#include <optional>

#include "passes/framework/pattern.h"
#include "passes/lower/quantized_operands.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;
using enum DataType;

// 255 * 255 times this still fits an int32.
constexpr int64_t kMostIntegerDepth = 33025;

constexpr Hole data, reals, transpose;
constexpr auto kDequantize = reals.is(Op("DequantizeLinear")() | Op("com.microsoft.DequantizeLinear")());
constexpr auto kDequantized = shared(kDequantize);
// Small weights have been folded to floats, but a product of integers still takes their codes.
constexpr auto kWeights = recipe(kDequantize);
constexpr auto kMatrix = kWeights | shared(transpose.is(Op("Transpose")(kDequantized)));
constexpr auto kWithMatrix = Op("MatMul")(data, kMatrix) | Op("Gemm")(data, kMatrix);
constexpr auto kWithFilters = Op("Conv")(data, kWeights);
constexpr auto kWithTable = Op("Gather")(kDequantized);
constexpr auto kDynamicScale = shared(Op("DynamicQuantizeLinear")());

bool hasBytes(const Quantized& operand) { return kByteTypes.contains(operand.codes->type); }

// Constant codes, and parameters whose shapes suit them.
struct Weights : Quantized {
  Shape shape;
  int axis = -1;  // -1 with one scale for all.
  int64_t blockSize = 0;
  bool areFolded = false;

  bool isPerColumn(int columnAxis) const { return axis < 0 || (axis == columnAxis && blockSize == 0); }
};

std::optional<Weights> weightsOf(const Node& node) {
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant == nullptr) return {};
  }
  Weights weights{Quantized::inputsOf(node, 0), *node.input(0)->constantShape()};
  weights.areFolded = node.output()->constant != nullptr;
  if (weights.scale->type != Float32 && weights.scale->type != Float16) return {};
  const Shape& scales = *weights.scale->constantShape();
  if (weights.shape.count() == 0 || (weights.zero != nullptr && *weights.zero->constantShape() != scales))
    return {};
  if (scales.rank() <= 1 && scales.count() == 1) return weights;
  weights.axis = normalizeAxis(node.attributes.integer("axis", 1), weights.shape.rank());
  weights.blockSize = node.attributes.integer("block_size", 0);
  if (weights.blockSize > limits::kElements) return {};
  Shape expected{weights.shape[weights.axis]};
  if (weights.blockSize > 0) {
    expected = weights.shape;
    expected[weights.axis] = ceilDiv(expected[weights.axis], weights.blockSize);
  }
  return scales == expected ? std::optional(weights) : std::nullopt;
}

// The input as 8-bit codes, if its product with the weights can be one of integers.
std::optional<Quantized> integerInput(const Rewriter& rewriter, Value* input, const Weights& weights,
                                      int columnAxis) {
  const std::optional<Match> found = matchInput(rewriter, input, kDequantized);
  if (!found || !hasBytes(weights) || !weights.isPerColumn(columnAxis)) return {};
  if (weights.shape.count() / weights.shape[columnAxis] > kMostIntegerDepth) return {};
  const Quantized operand = Quantized::inputsOf(found->node(reals), 0);
  const Shape* scales = operand.scale->constantShape();
  const bool hasOneScale = scales != nullptr ? scales->count() == 1
                                             : matchInput(rewriter, operand.scale, kDynamicScale).has_value();
  return hasBytes(operand) && hasOneScale ? std::optional(operand) : std::nullopt;
}

// Null if the kernels cannot read such weights, or have them as floats already.
Value* emitWithFloatInput(Rewriter& rewriter, Value* input, Value* bias, const Weights& weights,
                          WeightLayout layout, const Attributes& attributes) {
  const DataType type = weights.codes->type;
  if (weights.areFolded || (!hasBytes(weights) && !kNibbleTypes.contains(type))) return nullptr;
  const int columnAxis = layout == WeightLayout::RowByRow ? 1 : 0;
  // Signed codes are packed as unsigned ones, which moves their zero.
  const int defaultZero = type == Int8 ? 128 : type == Int4 ? 8 : 0;
  BlockOperands operands{.a = input, .b = weights, .bias = bias, .layout = layout};
  BlockWeights& blocks = operands.weights;
  blocks = {.format = kernels::formatOfBlocks(hasBytes(weights) ? 8 : 4),
            .depth = weights.shape.count() / weights.shape[columnAxis],
            .columns = weights.shape[columnAxis],
            .blockSize = weights.blockSize,
            .defaultZero = defaultZero};
  if (weights.isPerColumn(columnAxis)) {
    // One block for each column.
    blocks.blockSize = roundUp(blocks.depth, 8);
    Shape shape = Shape::filled(weights.shape.rank(), 1);
    shape[columnAxis] = blocks.columns;
    const auto spread = [&](Value* value) {
      Value* list = rewriter.emit("Expand", {value, rewriter.integers({blocks.columns})});
      return rewriter.emit("Reshape", {list, rewriter.integers(shape)});
    };
    operands.b.scale = spread(weights.scale);
    if (weights.zero != nullptr) {
      // As floats, since 4-bit tensors cannot be expanded.
      Value* zero = rewriter.emit("DequantizeLinear", {weights.zero, rewriter.scalar(1)});
      operands.b.zero = spread(rewriter.emit("Add", {zero, rewriter.scalar(defaultZero)}));
    }
  } else if (layout == WeightLayout::Filters || weights.axis == columnAxis || weights.blockSize <= 0 ||
             weights.blockSize % 8 != 0) {
    return nullptr;
  }
  if (blocks.blockSize > limits::kElements) return nullptr;
  return emitBlockProduct(rewriter, operands, attributes);
}

Value* fuseProduct(Rewriter& rewriter, const Node& node, const Match& found) {
  const bool isGemm = node.op == "Gemm";
  bool isTransposed = isGemm && node.attributes.flag("transB");
  if (found[transpose] != nullptr) {
    const Shape order(found.node(transpose).attributes.integers("perm"));
    if (!order.empty() && order != Shape{1, 0}) return nullptr;
    isTransposed = !isTransposed;
  }
  const std::optional<Weights> weights = weightsOf(found.node(reals));
  if (!weights || weights->shape.rank() != 2) return nullptr;
  const int columnAxis = isTransposed ? 0 : 1;
  const auto oriented = [&](Value* a) {
    return isGemm && node.attributes.flag("transA") ? rewriter.emit("Transpose", {a}) : a;
  };

  Value* product = nullptr;
  std::optional<Quantized> a = integerInput(rewriter, node.input(0), *weights, columnAxis);
  if (a && found[transpose] == nullptr) {
    a->codes = oriented(a->codes);
    product = isGemm ? emitIntegerGemm(rewriter, {*a, *weights}, node)
                     : emitIntegerMatMul(rewriter, {*a, *weights});
  } else {
    product = emitWithFloatInput(rewriter, oriented(node.input(0)), nullptr, *weights,
                                 isTransposed ? WeightLayout::ColumnByColumn : WeightLayout::RowByRow,
                                 {{"gemm", isGemm}});
  }
  if (product == nullptr || !isGemm) return product;

  const auto scaled = [&](Value* value, std::string_view attribute) {
    const float factor = node.attributes.real(attribute, 1);
    value = rewriter.cast(value, Float32);
    return factor == 1 ? value : rewriter.emit("Mul", {value, rewriter.scalar(factor)});
  };
  product = scaled(product, "alpha");
  if (node.input(2) == nullptr || node.attributes.real("beta", 1) == 0) return product;
  return rewriter.emit("Add", {product, scaled(node.input(2), "beta")});
}

Value* fuseConv(Rewriter& rewriter, const Node& node, const Match& found) {
  const std::optional<Weights> weights = weightsOf(found.node(reals));
  if (!weights || weights->shape.rank() < 3) return nullptr;
  const std::optional<Quantized> input = integerInput(rewriter, node.input(0), *weights, 0);
  if (input) return emitIntegerConv(rewriter, {*input, *weights, nullptr, node.input(2)}, node);
  if (node.attributes.integer("group", 1) != 1 || weights->shape[1] == 1) return nullptr;
  Attributes attributes = windowAttributes(node);
  attributes.set({"filters", weights->shape});
  return emitWithFloatInput(rewriter, node.input(0), node.input(2), *weights, WeightLayout::Filters,
                            attributes);
}

Value* fuseGather(Rewriter& rewriter, const Node& node, const Match& found) {
  const Node& table = found.node(reals);
  if (table.input(0)->constant == nullptr) return nullptr;
  Attributes attributes = table.attributes;
  attributes.set({"gather_axis", node.attributes.integer("axis", 0)});
  return rewriter.emit("plateau.GatherDequantized",
                       {table.input(0), node.input(1), table.input(1), table.input(2)}, attributes);
}

}  // namespace

void fuseDequantizedWeights(Rewriter& rewriter, const Node& node) {
  const auto with = [&](PatternView pattern, Value* (*fuse)(Rewriter&, const Node&, const Match&)) {
    return rewrite(rewriter, node, pattern, [&](const Match& found) {
      Value* result = fuse(rewriter, node, found);
      return result != nullptr ? rewriter.cast(result, node.output()->type) : nullptr;
    });
  };
  if (!with(kWithMatrix, fuseProduct) && !with(kWithFilters, fuseConv)) with(kWithTable, fuseGather);
}

}  // namespace plateau
