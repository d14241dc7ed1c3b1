// onnxruntime's operators, and forms of them, that are formulas of other operators.
#include <algorithm>
#include <string>
#include <utility>

#include "core/error.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using enum DataType;
using Values = Rewriter::Values;

Value* reshaped(Rewriter& rewriter, Value* value, const Shape& shape) {
  return rewriter.emit("Reshape", {value, rewriter.integers(shape)});
}

// Apart, the activation moves into the product again where the kernel has it.
Value* emitFusedGemm(Rewriter& rewriter, const Node& node) {
  constexpr std::string_view kActivations[] = {
      "Celu", "Elu",     "HardSigmoid", "HardSwish", "LeakyRelu", "ParametricSoftplus", "Relu", "ScaledTanh",
      "Selu", "Sigmoid", "Softplus",    "Softsign",  "Tanh",      "ThresholdedRelu"};
  Value* product = rewriter.emit("Gemm", node.inputs, node.attributes);
  const std::string_view activation = node.attributes.text("activation", "");
  if (activation.empty()) return product;
  if (!std::ranges::contains(kActivations, activation))
    unsupported("the activation '{}' is not supported", activation);
  Attributes parameters;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    const std::string given = std::string("activation_").append(name);
    if (node.attributes.has(given)) parameters.set({name, node.attributes.real(given, 0)});
  }
  return rewriter.emit(activation, {product}, parameters);
}

// The distance between each row of A and each row of B, from |a - b|² = |a|² + |b|² - 2 a·b.
Value* emitCDist(Rewriter& rewriter, const Node& node) {
  const std::string_view metric = node.attributes.text("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean")
    unsupported("the metric '{}' is not supported", metric);
  const auto squares = [&](Value* rows, bool keepsAxis) {
    return rewriter.emit("ReduceSumSquare", {rows, rewriter.integers({1})}, {{"keepdims", keepsAxis}});
  };
  Value* partial = rewriter.emit("Gemm", {node.input(0), node.input(1), squares(node.input(1), false)},
                                 {{"alpha", -2.0F}, {"transB", 1}});
  // Rounding can take the distance of two equal rows below zero.
  Value* squared = rewriter.emit("Relu", {rewriter.emit("Add", {partial, squares(node.input(0), true)})});
  return metric == "euclidean" ? rewriter.emit("Sqrt", {squared}) : squared;
}

Values emitQAttention(Rewriter& rewriter, const Node& node) {
  enum : uint8_t {
    kInput,
    kWeights,
    kBias,
    kInputScale,
    kWeightScale,
    kMask,
    kInputZero,
    kWeightZero,
    kPast
  };
  const auto in = [&](size_t index) { return node.input(index); };
  Value* projected = rewriter.emit("com.microsoft.MatMulIntegerToFloat",
                                   {in(kInput), in(kWeights), in(kInputScale), in(kWeightScale),
                                    in(kInputZero), in(kWeightZero), in(kBias)});
  return rewriter.emitMany("plateau.ProjectedAttention", {projected, nullptr, nullptr, in(kMask), in(kPast)},
                           static_cast<int>(node.outputs.size()), node.attributes);
}

// Only the rows that are looked up are dequantised.
Values emitQEmbedLayerNorm(Rewriter& rewriter, const Node& node) {
  enum : uint8_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kGamma,
    kBeta,
    kMask,
    kWordScale,
    kWordZero = 13
  };
  const auto dequantized = [&](int input, Value* ids = nullptr) {
    Value* codes = ids != nullptr ? rewriter.emit("Gather", {node.input(input), ids}) : node.input(input);
    return rewriter.emit("DequantizeLinear", {codes, node.input(kWordScale + input - kWords),
                                              node.input(kWordZero + input - kWords)});
  };
  Value* ids = node.input(kWordIds);
  Value* length = rewriter.emit("Gather", {rewriter.emit("Shape", {ids}), rewriter.scalar(1, Int64)});
  Value* positions = rewriter.emit("Range", {rewriter.scalar(0, Int64), length, rewriter.scalar(1, Int64)});
  Value* sum = rewriter.emit("Add", {dequantized(kWords, ids), dequantized(kPositions, positions)});
  if (node.input(kSegmentIds) != nullptr)
    sum = rewriter.emit("Add", {sum, dequantized(kSegments, node.input(kSegmentIds))});
  Value* result = rewriter.emit("LayerNormalization", {sum, dequantized(kGamma), dequantized(kBeta)},
                                {{"epsilon", node.attributes.real("epsilon", 1e-12F)}});
  // Without a mask, the lengths are zero.
  Value* mask = node.input(kMask) != nullptr ? node.input(kMask) : rewriter.emit("Sub", {ids, ids});
  Value* isKept = rewriter.cast(rewriter.emit("Equal", {mask, rewriter.scalar(1, Int32)}), Int32);
  return {result, rewriter.emit("ReduceSum", {isKept, rewriter.integers({1})}, {{"keepdims", 0}})};
}

// x + y * gate, where the gate may first be projected to one value for each row.
Value* emitGatedAdd(Rewriter& rewriter, const Node& node) {
  Value* gate = node.input(2);
  if (node.input(3) != nullptr)
    gate = rewriter.emit("Sigmoid", {rewriter.emit("MatMul", {gate, node.input(3)})});
  return rewriter.emit("Add", {node.input(0), rewriter.emit("Mul", {node.input(1), gate})});
}

// The norm is over each run of as many elements as the scale has.
Value* emitGatedRmsNorm(Rewriter& rewriter, const Node& node) {
  Value* x = node.input(0);
  Value* scale = node.input(1);
  Value* runs =
      rewriter.emit("Concat", {rewriter.integers({-1}), rewriter.emit("Shape", {scale})}, {{"axis", 0}});
  Value* normal = rewriter.emit("RMSNormalization", {rewriter.emit("Reshape", {x, runs}), scale},
                                {{"epsilon", node.attributes.real("epsilon", 1e-5F)}});
  const bool isSigmoid = node.attributes.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  return rewriter.emit("Mul",
                       {rewriter.emit("Reshape", {normal, rewriter.emit("Shape", {x})}, {{"allowzero", 1}}),
                        rewriter.emit(isSigmoid ? "Sigmoid" : "Swish", {node.input(2)})});
}

// The decay and the update rate of a LinearAttention.
Values emitLinearAttentionGate(Rewriter& rewriter, const Node& node) {
  Value* biased = rewriter.emit("Add", {rewriter.cast(node.input(0), Float32), node.input(1)});
  Value* decay = rewriter.emit("Mul", {node.input(2), rewriter.emit("Softplus", {biased})});
  require(node.input(3) != nullptr || node.output(1) == nullptr || node.output(1)->uses == 0,
          "beta needs the input b");
  return {rewriter.cast(decay, node.output()->type),
          node.input(3) != nullptr ? rewriter.emit("Sigmoid", {node.input(3)}) : nullptr};
}

// A MatMulNBits with g_idx.
Value* emitScatteredProduct(Rewriter& rewriter, const Node& node) {
  Value* weights =
      rewriter.emit("plateau.DequantizeScattered",
                    {node.input(1), node.input(2), node.input(3), node.input(4)}, node.attributes);
  Value* product =
      rewriter.emit("MatMul", {rewriter.cast(node.input(0), Float32), rewriter.emit("Transpose", {weights})});
  if (node.input(5) != nullptr)
    product = rewriter.emit("Add", {product, rewriter.cast(node.input(5), Float32)});
  return rewriter.cast(product, node.output()->type);
}

constexpr size_t kQueryNorm = 14;

// A GroupQueryAttention that first normalises each head of its queries and keys.
Values emitNormedAttention(Rewriter& rewriter, const Node& node) {
  const Attributes& attributes = node.attributes;
  const Shape* scaleShape = node.input(kQueryNorm)->constantShape();
  if (scaleShape == nullptr) unsupported("q_norm_weight must be a weight");
  const int64_t depth = scaleShape->count();
  const int64_t heads[] = {attributes.integer("num_heads"), attributes.integer("kv_num_heads")};
  Values inputs = node.inputs;
  if (inputs[1] == nullptr) {
    Value* widths = rewriter.integers({heads[0] * depth, heads[1] * depth, heads[1] * depth});
    std::ranges::copy(rewriter.emitMany("Split", {inputs[0], widths}, 3, {{"axis", 2}}), inputs.begin());
  }
  for (int part = 0; part < 2; ++part) {
    const float epsilon = attributes.real(part == 0 ? "q_norm_epsilon" : "k_norm_epsilon",
                                          attributes.real("qk_norm_epsilon", 1e-6F));
    Value* split = reshaped(rewriter, inputs[part], {0, 0, heads[part], depth});
    Value* scale = std::exchange(inputs[kQueryNorm + part], nullptr);
    Value* normal = rewriter.emit("RMSNormalization", {split, scale}, {{"epsilon", epsilon}});
    inputs[part] = reshaped(rewriter, normal, {0, 0, heads[part] * depth});
  }
  return rewriter.emitLike(node, inputs, attributes);
}

Value* expand(Rewriter& rewriter, std::string_view op, const Node& node) {
  const auto flattened = [&](Value* value) { return reshaped(rewriter, value, {-1}); };
  if (op == "CDist") return emitCDist(rewriter, node);
  if (op == "FusedGemm") return emitFusedGemm(rewriter, node);
  if (op == "GatedAdd") return emitGatedAdd(rewriter, node);
  if (op == "GatedRMSNorm") return emitGatedRmsNorm(rewriter, node);
  if (op == "MatMulNBits" && node.input(4) != nullptr) return emitScatteredProduct(rewriter, node);
  if (op == "ScaledSiLU") {
    Value* scale =
        node.input(1) != nullptr ? node.input(1) : rewriter.scalar(node.attributes.real("alpha", 1));
    return rewriter.emit("Swish",
                         {rewriter.emit("Mul", {node.input(0), rewriter.cast(scale, node.output()->type)})});
  }
  if (op == "ExpandDims")
    return rewriter.emit("Unsqueeze", {node.input(0), flattened(rewriter.cast(node.input(1), Int64))});
  if (op == "GatherND" || op == "Trilu") return rewriter.emit(op, node.inputs, node.attributes);
  if (op == "Pad")
    return rewriter.emit(op, {node.input(0), flattened(node.input(1)), node.input(2)}, node.attributes);
  if (op == "TransposeMatMul")
    return rewriter.emit("com.microsoft.FusedMatMul", node.inputs, node.attributes);
  if (op == "MatMulInteger16")
    return rewriter.emit("MatMul",
                         {rewriter.cast(node.input(0), Int32), rewriter.cast(node.input(1), Int32)});
  if (op == "Range") {
    Value* step = node.input(2) != nullptr ? node.input(2) : rewriter.scalar(1, node.input(0)->type);
    return rewriter.emit(op, {node.input(0), node.input(1), step});
  }
  if (op != "GridSample") return nullptr;
  // Its modes are "bilinear" and "bicubic", where today's are "linear" and "cubic".
  const std::string_view mode = node.attributes.text("mode", "bilinear");
  Attributes attributes = node.attributes;
  attributes.set({"mode", mode.starts_with("bi") ? mode.substr(2) : mode});
  return rewriter.emit(op, node.inputs, attributes);
}

}  // namespace

void expandMicrosoftAliases(Rewriter& rewriter, const Node& node) {
  constexpr std::string_view kDomain = "com.microsoft.";
  if (!node.op.starts_with(kDomain)) return;
  const std::string_view op = std::string_view(node.op).substr(kDomain.size());
  if (op == "GroupQueryAttention" && node.input(kQueryNorm) != nullptr)
    return rewriter.replaceOutputs(node, emitNormedAttention(rewriter, node));
  if (op == "LinearAttentionGate")
    return rewriter.replaceOutputs(node, emitLinearAttentionGate(rewriter, node));
  if (op == "QAttention") return rewriter.replaceOutputs(node, emitQAttention(rewriter, node));
  if (op == "QEmbedLayerNormalization")
    return rewriter.replaceOutputs(node, emitQEmbedLayerNorm(rewriter, node));
  rewriter.replaceOutputs(node, {expand(rewriter, op, node)});
}

}  // namespace plateau
