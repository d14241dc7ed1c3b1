// The quantised products and convolutions that files name become our own, over packed weights. This is
// early so that later passes see the casts and the elementwise operators that it emits.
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

Value* expandMatMulNBits(Rewriter& rewriter, const Node& node) {
  const int64_t bits = node.attributes.integer("bits", 4);
  // From level 2 on, the file accepts A as float16 or coarser.
  const bool mayRound =
      node.attributes.integer("accuracy_level", 0) >= 2 || node.input(0)->type == DataType::Float16;
  return emitBlockProduct(
      rewriter,
      {.a = node.input(0),
       .b = Quantized::inputsOf(node, 1),
       .bias = node.input(5),
       .depth = node.attributes.integer("K"),
       .columns = node.attributes.integer("N"),
       .bits = bits,
       .blockSize = node.attributes.integer("block_size")},
      {{"default_zero", 1 << (bits - 1)}, {"pads_blocks", true}, {"may_round", mayRound}});
}

Value* expand(Rewriter& rewriter, const Node& node) {
  const auto in = [&](size_t index) { return node.input(index); };
  const std::string_view op = node.op;
  if (op == "com.microsoft.MatMulNBits") return expandMatMulNBits(rewriter, node);
  if (op == "com.microsoft.QGemm") return expandQGemm(rewriter, node);
  IntegerOperands operands;
  if (op == "MatMulInteger" || op == "ConvInteger") {
    operands = {{in(0), nullptr, in(2)}, {in(1), nullptr, in(3)}};
  } else if (op == "QLinearMatMul" || op == "QLinearConv") {
    operands = {Quantized::inputsOf(node, 0), Quantized::inputsOf(node, 3), in(8), nullptr, in(6), in(7)};
  } else if (op == "com.microsoft.MatMulIntegerToFloat") {
    operands = {{in(0), in(2), in(4)}, {in(1), in(3), in(5)}, nullptr, in(6)};
  } else if (op == "com.microsoft.DynamicQuantizeMatMul") {
    const Rewriter::Values a = rewriter.emitMany("DynamicQuantizeLinear", {in(0)}, 3);
    operands = {{a[0], a[1], a[2]}, Quantized::inputsOf(node, 1), nullptr, in(4)};
  } else {
    return nullptr;
  }
  if (op.contains("Conv")) return emitIntegerConv(rewriter, operands, node);
  return rewriter.cast(emitIntegerMatMul(rewriter, operands), node.output()->type);
}

}  // namespace

void expandQuantizedProducts(Rewriter& rewriter, const Node& node) {
  if (Value* result = expand(rewriter, node)) rewriter.replace(node.output(), result);
}

}  // namespace plateau
