// From opset 29, Gemm's A may have any rank. Such a node becomes a MatMul, so that the passes after this
// one can count on every Gemm multiplying two matrices.
#include <cmath>

#include "core/error.h"
#include "passes/passes.h"

namespace plateau {
namespace {

Value* scaled(Rewriter& rewriter, Value* value, float factor) {
  if (factor == 1) return value;
  if (!kFloatTypes.contains(value->type) && factor != std::trunc(factor))
    unsupported("integers cannot be scaled by {}", factor);
  return rewriter.emit("Mul", {value, rewriter.scalar(factor, value->type)});
}

}  // namespace

void expandGemm(Rewriter& rewriter, const Node& node) {
  if (node.op != "Gemm" || node.opset < 29 || node.input(0)->rank == 2) return;
  const Attributes& attributes = node.attributes;
  Value* b = node.input(1);
  const bool transposesB = attributes.flag("transB");
  // Either order fails unless B is a matrix.
  if (transposesB || b->rank != 2)
    b = rewriter.emit("Transpose", {b}, {{"perm", transposesB ? Shape{1, 0} : Shape{0, 1}}});
  Value* product = attributes.flag("transA")
                       ? rewriter.emit("com.microsoft.FusedMatMul", {node.input(0), b}, {{"transA", 1}})
                       : rewriter.emit("MatMul", {node.input(0), b});
  Value* result = scaled(rewriter, product, attributes.real("alpha", 1));
  if (const float beta = attributes.real("beta", 1); node.input(2) != nullptr && beta != 0)
    result = rewriter.emit("Add", {result, scaled(rewriter, node.input(2), beta)});
  rewriter.replace(node.output(), result);
}

}  // namespace plateau
