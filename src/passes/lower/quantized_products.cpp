// The quantised products and convolutions that files name become our own, over packed weights. This is
// early so that later passes see the casts and the elementwise operators that it emits.
#include <utility>

#include "passes/analysis/shapes.h"
#include "passes/lower/quantized_operands.h"
#include "passes/passes.h"

namespace plateau {
namespace {

Value* expandQGemm(Rewriter& rewriter, const Node& node) {
  IntegerOperands operands{Quantized::inputsOf(node, 0), Quantized::inputsOf(node, 3)};
  auto& [a, b, integerBias, bias, cScale, cZero] = operands;
  if (node.attributes.flag("transA")) a.codes = rewriter.emit("Transpose", {a.codes});
  a.scale = rewriter.emit("Mul", {rewriter.scalar(node.attributes.real("alpha", 1)), a.scale});
  Value* addend = node.input(6);
  const Shape* shape = addend != nullptr ? addend->constantShape() : nullptr;
  if (addend == nullptr || (shape != nullptr && shape->rank() <= 1)) {
    return emitIntegerGemm(rewriter, {a, b, addend, nullptr, node.input(7), node.input(8)}, node);
  }
  Value* scale = rewriter.emit("Mul", {a.scale, b.scale});
  a.scale = b.scale = nullptr;
  Value* sums = rewriter.emit("Add", {emitIntegerGemm(rewriter, operands, node), addend});
  Value* reals = rewriter.emit("Mul", {rewriter.cast(sums, DataType::Float32), scale});
  return node.input(7) != nullptr ? rewriter.emit("QuantizeLinear", {reals, node.input(7), node.input(8)})
                                  : reals;
}

// Whether `scale` is sure to be one number.
bool isSingle(const Rewriter& rewriter, const Value* scale) {
  if (const Shape* shape = scale->constantShape()) return shape->count() == 1;
  return rankOf(scale) == 0 || rewriter.producer(scale, "DynamicQuantizeLinear") != nullptr;
}

// MatMulIntegerToFloat and DynamicQuantizeMatMul stand for Cast(sums) * (a.scale * b.scale) + bias. The
// optimiser that writes them cannot tell which factor is whose, so each broadcasts over the result, whatever
// its place.
Value* expandToFloats(Rewriter& rewriter, IntegerOperands operands) {
  using enum DataType;
  Value*& aScale = operands.a.scale;
  Value*& bScale = operands.b.scale;
  if (!isSingle(rewriter, aScale)) std::swap(aScale, bScale);
  const Shape* shape = bScale->constantShape();
  const int rank = shape != nullptr ? shape->rank() : rankOf(bScale);
  // One number and at most one for each column are what the product can apply as it stores its sums.
  if (isSingle(rewriter, aScale) && (rank == 1 || isSingle(rewriter, bScale)))
    return emitIntegerMatMul(rewriter, operands);

  Value* scales = rewriter.emit("Mul", {rewriter.cast(aScale, Float32), rewriter.cast(bScale, Float32)});
  Value* bias = operands.bias;
  aScale = bScale = operands.bias = nullptr;
  Value* reals =
      rewriter.emit("Mul", {rewriter.cast(emitIntegerMatMul(rewriter, operands), Float32), scales});
  return bias != nullptr ? rewriter.emit("Add", {reals, rewriter.cast(bias, Float32)}) : reals;
}

// A constant matrix of codes in bytes is laid out as MatMulNBits' weights are, and language models use one
// tensor for both. Gathering from its packed form keeps one copy in the heap. Null for any other table.
Value* expandGather(Rewriter& rewriter, const Node& node) {
  const Attributes& attributes = node.attributes;
  const Quantized table{node.input(0), node.input(2), node.input(3)};
  const Shape* shape = table.codes->constantShape();
  if (table.codes->type != DataType::UInt8 || shape == nullptr || shape->rank() != 2 || shape->count() == 0)
    return nullptr;
  const int64_t bits = attributes.integer("bits", 4);
  const BlockWeights weights{.format = kernels::formatOfBlocks(bits),
                             .depth = shape->back() * 8 / bits,
                             .columns = (*shape)[0],
                             .blockSize = attributes.integer("block_size", 128),
                             .defaultZero = 1 << (bits - 1)};
  const int64_t blocks = ceilDiv(weights.depth, weights.blockSize);
  const auto hasColumns = [&](const Value* parameter, int64_t count) {
    return parameter->constantShape() != nullptr &&
           *parameter->constantShape() == Shape{weights.columns, count};
  };
  const bool gathersRows = normalizeAxis(attributes.integer("gather_axis", 0), 2) == 0 &&
                           normalizeAxis(attributes.integer("quantize_axis", 1), 2) == 1;
  const bool suitsFormat = weights.blockSize % 16 == 0 && weights.depth <= limits::kElements &&
                           TypeSet{DataType::Float32, DataType::Float16}.contains(table.scale->type);
  const bool hasParameters = hasColumns(table.scale, blocks) &&
                             (table.zero == nullptr || hasColumns(table.zero, ceilDiv(blocks * bits, 8)));
  if (!gathersRows || !suitsFormat || !hasParameters) return nullptr;
  return emitBlockGather(rewriter, {.a = node.input(1), .b = table, .weights = weights});
}

Value* expand(Rewriter& rewriter, const Node& node) {
  const auto in = [&](size_t index) { return node.input(index); };
  const std::string_view op = node.op;
  if (const auto* named = dynamic_cast<const NamedBlockMatMul*>(node.instance.get())) {
    return emitBlockProduct(
        rewriter, {.a = in(0), .b = Quantized::inputsOf(node, 1), .bias = in(5), .weights = named->weights()},
        {});
  }
  if (op == "com.microsoft.GatherBlockQuantized") return expandGather(rewriter, node);
  if (op == "com.microsoft.QGemm") return expandQGemm(rewriter, node);
  if (op == "com.microsoft.MatMulIntegerToFloat")
    return expandToFloats(rewriter, {{in(0), in(2), in(4)}, {in(1), in(3), in(5)}, nullptr, in(6)});
  if (op == "com.microsoft.DynamicQuantizeMatMul") {
    const Rewriter::Values a = rewriter.emitMany("DynamicQuantizeLinear", {in(0)}, 3);
    return expandToFloats(rewriter, {{a[0], a[1], a[2]}, Quantized::inputsOf(node, 1), nullptr, in(4)});
  }
  IntegerOperands operands;
  if (op == "MatMulInteger" || op == "ConvInteger") {
    operands = {{in(0), nullptr, in(2)}, {in(1), nullptr, in(3)}};
  } else if (op == "QLinearMatMul" || op == "QLinearConv") {
    operands = {Quantized::inputsOf(node, 0), Quantized::inputsOf(node, 3), in(8), nullptr, in(6), in(7)};
  } else {
    return nullptr;
  }
  return op.contains("Conv") ? emitIntegerConv(rewriter, operands, node)
                             : emitIntegerMatMul(rewriter, operands);
}

}  // namespace

void expandQuantizedProducts(Rewriter& rewriter, const Node& node) {
  if (Value* result = expand(rewriter, node))
    rewriter.replace(node.output(), rewriter.cast(result, node.output()->type));
}

}  // namespace plateau
