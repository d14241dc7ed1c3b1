#pragma once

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

// `parts` is the groups of Filters. For ColumnByColumn it is the columns, or 0 for the first dimension.
// `flips` toggles each code's top bit.
Value* emitQuantizedPack(Rewriter& rewriter, Value* weights, WeightLayout layout, int64_t parts, int unitBits,
                         bool flips = false);
// The B of kernels::IntegerGemm: packedIntegerBytes for each matrix.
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
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t bits = 0;
  int64_t blockSize = 0;
};

// A convolution if the layout is Filters. The result has the type of A. `attributes` may set the operator's
// flags and default_zero.
Value* emitBlockProduct(Rewriter& rewriter, const BlockOperands& operands, Attributes attributes);

}  // namespace plateau
