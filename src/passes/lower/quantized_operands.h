#pragma once

#include "ops/products/block_product.h"
#include "ops/products/quantized_product.h"
#include "passes/framework/rewriter.h"

// How passes emit our quantised products.
namespace plateau {

// Codes, with their scale and zero point if they have them.
struct Quantized {
  Value* codes = nullptr;
  Value* scale = nullptr;
  Value* zero = nullptr;

  // Three inputs in this order, as the QLinear operators and DequantizeLinear have them.
  static Quantized inputsOf(const Node& node, size_t first) {
    return {node.input(first), node.input(first + 1), node.input(first + 2)};
  }
};

struct IntegerOperands {
  Quantized a;
  Quantized b;
  Value* integerBias = nullptr;
  Value* bias = nullptr;
  Value* cScale = nullptr;
  Value* cZero = nullptr;
};

// Packs the B of a product of 8-bit codes. With Filters, `parts` is the number of groups. With ColumnByColumn
// it is the number of columns, or 0 if that is the first dimension.
Value* emitIntegerPack(Rewriter& rewriter, Value* weights, WeightLayout layout, int64_t parts = 0);

Value* emitIntegerMatMul(Rewriter& rewriter, const IntegerOperands& operands);
// Two matrices, of which B is transposed if the attributes of `gemm` say so. The rest of them are left to the
// caller.
Value* emitIntegerGemm(Rewriter& rewriter, const IntegerOperands& operands, const Node& gemm);
// With the window and groups of `conv`.
Value* emitIntegerConv(Rewriter& rewriter, const IntegerOperands& operands, const Node& conv);

// The attributes that describe a window, and no others: a file's node may carry any, ours included.
Attributes windowAttributes(const Node& node);

struct BlockOperands {
  Value* a = nullptr;
  // Scales and zero points are laid out as the codes, with blocks for rows.
  Quantized b;
  Value* bias = nullptr;
  WeightLayout layout = WeightLayout::ColumnByColumn;
  BlockWeights weights;
};

// A convolution if the layout is Filters. The result has the type of A. `attributes` has the operator's own:
// `gemm`, or `filters` and the window.
Value* emitBlockProduct(Rewriter& rewriter, const BlockOperands& operands, const Attributes& attributes);
// The columns of the weights that `operands.a` indexes, as float32. A product with the same weights shares
// their packed form.
Value* emitBlockGather(Rewriter& rewriter, const BlockOperands& operands);

}  // namespace plateau
