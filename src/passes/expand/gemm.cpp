// Takes out of a Gemm what the passes after this one should not have to think of.
//
// From opset 29, A may have any rank; such a node becomes a MatMul. And alpha multiplies the finished
// product: as a node of its own, it moves into the weights only where the rules for rounding allow.
#include <cmath>

#include "core/error.h"
#include "passes/analysis/shapes.h"
#include "passes/passes.h"

namespace plateau {
namespace {

Value* scaled(Rewriter& rewriter, Value* value, float factor) {
  if (factor == 1) return value;
  if (!kFloatTypes.contains(value->type) && factor != std::trunc(factor))
    unsupported("integers cannot be scaled by {}", factor);
  return rewriter.emit("Mul", {value, rewriter.scalar(factor, value->type)});
}

Value* emitForAnyRank(Rewriter& rewriter, const Node& node) {
  const Attributes& attributes = node.attributes;
  Value* b = node.input(1);
  const bool transposesB = attributes.flag("transB");
  // Either order fails unless B is a matrix.
  if (transposesB || rankOf(b) != 2)
    b = rewriter.emit("Transpose", {b}, {{"perm", transposesB ? Shape{1, 0} : Shape{0, 1}}});
  return attributes.flag("transA")
             ? rewriter.emit("com.microsoft.FusedMatMul", {node.input(0), b}, {{"transA", 1}})
             : rewriter.emit("MatMul", {node.input(0), b});
}

}  // namespace

void expandGemm(Rewriter& rewriter, const Node& node) {
  if (node.op != "Gemm") return;
  const Attributes& attributes = node.attributes;
  const bool hasAnyRank = node.opset >= 29 && rankOf(node.input(0)) != 2;
  if (!hasAnyRank && attributes.real("alpha", 1) == 1) return;
  Value* product =
      hasAnyRank
          ? emitForAnyRank(rewriter, node)
          : rewriter.emit("Gemm", {node.input(0), node.input(1)},
                          {{"transA", attributes.flag("transA")}, {"transB", attributes.flag("transB")}});
  Value* result = scaled(rewriter, product, attributes.real("alpha", 1));
  if (const float beta = attributes.real("beta", 1); node.input(2) != nullptr && beta != 0)
    result = rewriter.emit("Add", {result, scaled(rewriter, node.input(2), beta)});
  rewriter.replace(node.output(), result);
}

}  // namespace plateau
