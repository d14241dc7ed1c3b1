// MatMul, Gemm, Conv and their relatives become plateau.Product and plateau.Conv, whose weights are
// packed once fusion has had its turn.
#include <algorithm>
#include <cmath>

#include "ops/elementwise/activation_attributes.h"
#include "passes/framework/pattern.h"
#include "passes/lower/fused_node.h"
#include "passes/passes.h"

namespace plateau::fused {
namespace {

using namespace pattern;

// An embedding table that is also the output projection is not packed if it is large: one copy in the
// heap matters more than the last of the speed.
bool isTiedEmbedding(const Value* matrix, const Graph& graph) {
  constexpr int64_t kMostElementsToDuplicate = 1 << 20;
  if (matrix->type != DataType::Float32 || matrix->constantShape()->count() <= kMostElementsToDuplicate)
    return false;
  return std::ranges::any_of(graph.nodes, [&](const Node* node) {
    return !node->removed && node->op == "Gather" && node->input(0) == matrix;
  });
}

constexpr Hole stored, transpose;
constexpr auto kWidened = recipe(Op("Cast")(stored));
constexpr auto kTransposed = recipe(transpose.is(Op("Transpose")(stored)));

// The constant that a Cast widens to `value`, if a weight format keeps its type. Otherwise `value`.
Value* beforeWidening(const Rewriter& rewriter, Value* value) {
  const std::optional<Match> found = matchInput(rewriter, value, kWidened);
  if (!found || value->type != DataType::Float32) return value;
  Value* source = (*found)[stored];
  return kernels::formatOfReals(source->type) != nullptr && source->constant != nullptr ? source : value;
}

// What `value` is the transpose of, if that is a constant matrix. Otherwise null.
Value* beforeTranspose(const Rewriter& rewriter, Value* value) {
  const std::optional<Match> found = matchInput(rewriter, value, kTransposed);
  if (!found) return nullptr;
  const Shape order(found->node(transpose).attributes.integers("perm"));
  Value* source = beforeWidening(rewriter, (*found)[stored]);
  const Shape* shape = source->constantShape();
  return shape != nullptr && shape->rank() == 2 && (order.empty() || order == Shape{1, 0}) ? source : nullptr;
}

void chooseMatrix(const Rewriter& rewriter, Draft& product, const Graph& graph) {
  Value* matrix = beforeWidening(rewriter, product.inputs[kWeights]);
  bool transposed = product.attributes.flag("transB");
  if (Value* source = beforeTranspose(rewriter, matrix); source != nullptr) {
    matrix = source;
    transposed = !transposed;
  }
  const Shape* shape = matrix->constantShape();
  if (shape == nullptr || shape->rank() != 2) return;
  product.inputs[kWeights] = matrix;
  product.attributes.set({"transB", transposed});
  product.attributes.set({"packs", !isTiedEmbedding(matrix, graph)});
}

Value* scaled(Rewriter& rewriter, Value* value, float factor) {
  if (factor == 1) return value;
  if (!kFloatTypes.contains(value->type) && factor != std::trunc(factor))
    unsupported("integers cannot be scaled by {}", factor);
  return rewriter.emit("Mul", {value, rewriter.scalar(factor, value->type)});
}

Draft lowerMatrixProduct(Rewriter& rewriter, const Node& node) {
  const bool isGemm = node.op == "Gemm";
  const Attributes given = node.op == "MatMul" ? Attributes() : node.attributes;
  Draft product(kProduct, scaled(rewriter, node.input(0), given.real("alpha", 1)), node.input(1),
                {{"matrices", isGemm}});
  for (const std::string_view name : {"transA", "transB", "transBatchA", "transBatchB"}) {
    if (given.flag(name)) product.attributes.set({name, 1});
  }
  const bool isFloat32 = node.input(0)->type == DataType::Float32;
  if (isFloat32) chooseMatrix(rewriter, product, *node.graph);
  if (const float beta = given.real("beta", 1); node.input(2) != nullptr && beta != 0) {
    Value* addend = scaled(rewriter, node.input(2), beta);
    if (isFloat32) product.inputs[kBias] = product.perChannel(rewriter, addend);
    if (product.inputs[kBias] == nullptr) product.inputs[kResidual] = addend;
  }
  return product;
}

kernels::Activation namedActivation(const Attributes& attributes) {
  using enum kernels::Activation::Kind;
  static constexpr kernels::Activation::Kind kKinds[] = {None,      Relu, Tanh,        Sigmoid,
                                                         LeakyRelu, Clip, HardSigmoid, HardSwish};
  static constexpr std::string_view kNames[] = {"",          "Relu", "Tanh",        "Sigmoid",
                                                "LeakyRelu", "Clip", "HardSigmoid", "HardSwish"};
  const std::string_view name = attributes.text("activation", "");
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) unsupported("the activation '{}' is not supported", name);
  const auto kind = kKinds[found - kNames];
  if (kind == HardSwish) return *activationOf("HardSwish", {});
  const size_t needed = kind == LeakyRelu ? 1 : kind == Clip || kind == HardSigmoid ? 2 : 0;
  const std::span<const float> given = attributes.reals("activation_params");
  require(given.size() >= needed, "its activation needs {} activation_params", needed);
  return {kind, needed > 0 ? given[0] : 0, needed > 1 ? given[1] : 0};
}

Draft lowerConv(const Rewriter& rewriter, const Node& node) {
  const bool transposed = node.op == "ConvTranspose";
  const bool isFloat32 = node.input(0)->type == DataType::Float32;
  Draft conv(kConv, node.input(0), node.input(1), {{"transposed", transposed}, {"packs", isFloat32}});
  for (const std::string_view name : {"auto_pad", "dilations", "group", "kernel_shape", "output_padding",
                                      "output_shape", "pads", "strides"}) {
    if (const Attribute* attribute = node.attributes.find(name)) conv.attributes.set(*attribute);
  }
  conv.inputs[kBias] = node.input(2);
  if (node.op == "com.microsoft.FusedConv") {
    if (!isFloat32) unsupported("{} inputs are not supported", node.input(0)->type);
    conv.inputs[kResidual] = node.input(3);
    setActivation(conv.attributes, namedActivation(node.attributes));
  }
  // Filters over one channel are small, and the depthwise kernel reads only float32.
  Value* halves = beforeWidening(rewriter, node.input(1));
  const Shape* shape = halves->constantShape();
  if (shape != nullptr && shape->rank() >= 3 && (*shape)[1] > 1) conv.inputs[kWeights] = halves;
  return conv;
}

}  // namespace

void lowerProducts(Rewriter& rewriter, const Node& node) {
  if (node.op == "MatMul" || node.op == "Gemm" || node.op == "com.microsoft.FusedMatMul") {
    rewriter.replace(node.output(), lowerMatrixProduct(rewriter, node).emit(rewriter));
  } else if (node.op == "Conv" || node.op == "ConvTranspose" || node.op == "com.microsoft.FusedConv") {
    rewriter.replace(node.output(), lowerConv(rewriter, node).emit(rewriter));
  }
}

void packProducts(Rewriter& rewriter, const Node& node) {
  if ((node.op != kProduct && node.op != kConv) || !node.attributes.flag("packs")) return;
  Draft draft(node);
  const bool rowsAreOutputs =
      node.op == kConv ? !node.attributes.flag("transposed") : node.attributes.flag("transB");
  draft.inputs[kPacked] =
      rewriter.emit(kPack, {draft.inputs[kWeights], draft.inputs[kWeightScale]},
                    {{"rows_are_outputs", rowsAreOutputs}, {"group", node.attributes.integer("group", 1)}});
  draft.inputs[kWeightScale] = nullptr;
  rewriter.replace(node.output(), draft.emit(rewriter));
}

}  // namespace plateau::fused
