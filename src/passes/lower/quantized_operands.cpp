#include "passes/lower/quantized_operands.h"

#include "core/error.h"

namespace plateau {
namespace {

Value* emitIntegerProduct(Rewriter& rewriter, std::string_view op, const IntegerOperands& operands,
                          Value* packed, const Attributes& attributes) {
  const auto& [a, b, integerBias, bias, cScale, cZero] = operands;
  return rewriter.emit(
      op, {a.codes, b.codes, packed, a.zero, b.zero, a.scale, b.scale, integerBias, bias, cScale, cZero},
      attributes);
}

// Packs codes, scales or zero points into panels whose units have at least `unitBits`.
Value* emitPanels(Rewriter& rewriter, const kernels::WeightFormat& format, Value* values, WeightLayout layout,
                  int64_t parts, int unitBits) {
  if (values == nullptr || format.unitBits == 0) return values;
  // Given the number of columns, packing ignores the shape. So a reshaped weight can share its original's
  // panels.
  while (const Node* reshape = layout == WeightLayout::ColumnByColumn && parts > 0
                                   ? Rewriter::derivation(values, "Reshape")
                                   : nullptr)
    values = reshape->input(0);
  const bool isSigned = values->type == DataType::Int8 || values->type == DataType::Int4;
  const bool flips = !kFloatTypes.contains(values->type) && isSigned != format.hasSignedCodes;
  return rewriter.emit(
      "plateau.PackQuantized", {values},
      {{"layout", static_cast<int>(layout)}, {"parts", parts}, {"unit_bits", unitBits}, {"flip", flips}});
}

Value* emitOverBlocks(Rewriter& rewriter, std::string_view op, const BlockOperands& operands,
                      Attributes attributes) {
  using enum DataType;
  const Quantized& b = operands.b;
  const BlockWeights& weights = operands.weights;
  const bool isConv = operands.layout == WeightLayout::Filters;
  const auto pack = [&](Value* values, int unitBits) {
    return emitPanels(rewriter, *weights.format, values, operands.layout, isConv ? 1 : weights.columns,
                      unitBits);
  };
  const bool hasRealZeros = b.zero != nullptr && kFloatTypes.contains(b.zero->type);
  for (const Attribute& attribute : Attributes{{"format", weights.format->name},
                                               {"K", weights.depth},
                                               {"N", weights.columns},
                                               {"block_size", weights.blockSize},
                                               {"pads_blocks", weights.padsBlocks},
                                               {"default_zero", weights.defaultZero},
                                               {"rounding", static_cast<int>(weights.rounding)},
                                               {"scale_type", b.scale->type},
                                               {"zero_type", hasRealZeros ? b.zero->type : UInt8}}) {
    attributes.set(attribute);
  }
  return rewriter.emit(
      op,
      {operands.a, pack(b.codes, weights.format->unitBits), pack(b.scale, 8), pack(b.zero, 8), operands.bias},
      attributes);
}

}  // namespace

Value* emitIntegerPack(Rewriter& rewriter, Value* weights, WeightLayout layout, int64_t parts) {
  const kernels::WeightFormat& format = kernels::formatOfIntegers();
  return emitPanels(rewriter, format, weights, layout, parts, format.unitBits);
}

Value* emitIntegerMatMul(Rewriter& rewriter, const IntegerOperands& operands) {
  Value* packed = emitIntegerPack(rewriter, operands.b.codes, WeightLayout::RowByRow);
  return emitIntegerProduct(rewriter, "plateau.IntegerMatMul", operands, packed, {});
}

Value* emitIntegerGemm(Rewriter& rewriter, const IntegerOperands& operands, const Node& gemm) {
  const bool isTransposed = gemm.attributes.flag("transB");
  Value* packed = emitIntegerPack(rewriter, operands.b.codes,
                                  isTransposed ? WeightLayout::ColumnByColumn : WeightLayout::RowByRow);
  return emitIntegerProduct(rewriter, "plateau.IntegerMatMul", operands, packed,
                            {{"gemm", true}, {"transB", isTransposed}});
}

Value* emitIntegerConv(Rewriter& rewriter, const IntegerOperands& operands, const Node& conv) {
  const int64_t groups = conv.attributes.integer("group", 1);
  require(groups > 0 && groups <= limits::kElements, "group cannot be {}", groups);
  Value* packed = emitIntegerPack(rewriter, operands.b.codes, WeightLayout::Filters, groups);
  return emitIntegerProduct(rewriter, "plateau.IntegerConv", operands, packed, windowAttributes(conv));
}

Attributes windowAttributes(const Node& node) {
  Attributes attributes;
  for (const std::string_view name : {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}) {
    if (const Attribute* attribute = node.attributes.find(name)) attributes.set(*attribute);
  }
  return attributes;
}

Value* emitBlockProduct(Rewriter& rewriter, const BlockOperands& operands, const Attributes& attributes) {
  BlockOperands widened = operands;
  widened.a = rewriter.cast(operands.a, DataType::Float32);
  if (operands.bias != nullptr) widened.bias = rewriter.cast(operands.bias, DataType::Float32);
  const char* op = operands.layout == WeightLayout::Filters ? "plateau.BlockConv" : "plateau.BlockMatMul";
  return rewriter.cast(emitOverBlocks(rewriter, op, widened, attributes), operands.a->type);
}

Value* emitBlockGather(Rewriter& rewriter, const BlockOperands& operands) {
  return emitOverBlocks(rewriter, "plateau.BlockGather", operands, {});
}

}  // namespace plateau
