// Quantisers put every operator between DequantizeLinear and QuantizeLinear. One that only picks elements
// gives the same codes without them, if both have the same parameters.
#include <algorithm>
#include <optional>

#include "passes/passes.h"

namespace plateau {
namespace {

// A positive scale keeps the order of the codes, which MaxPool needs.
constexpr std::string_view kPicking[] = {"MaxPool",   "Reshape",   "Flatten", "Squeeze",
                                         "Unsqueeze", "Transpose", "Slice"};

// Within these, every code comes back from its real number.
constexpr double kLeastScale = 0x1p-100;
constexpr double kMostScale = 0x1p100;

bool undoes(const Node& quantize, const Node& dequantize) {
  const Value* codes = dequantize.input(0);
  if (codes->type != quantize.output()->type || quantize.attributes.has("precision")) return false;
  if (!kByteTypes.contains(codes->type)) return false;
  if (dequantize.output()->type != DataType::Float32) return false;
  const auto parameter = [](const Node& node, int input) {
    return node.input(input) != nullptr ? Rewriter::knownScalar(node.input(input)) : 0;
  };
  const std::optional<double> scale = parameter(quantize, 1);
  const std::optional<double> zero = parameter(quantize, 2);
  return scale >= kLeastScale && scale <= kMostScale && scale == parameter(dequantize, 1) && zero &&
         zero == parameter(dequantize, 2);
}

}  // namespace

void pickCodes(Rewriter& rewriter, const Node& node) {
  const Node* picker = node.op == "QuantizeLinear" ? rewriter.soleProducer(node.input(0)) : nullptr;
  if (picker == nullptr || picker->outputs.size() != 1 || !std::ranges::contains(kPicking, picker->op))
    return;
  const Node* source = rewriter.producer(picker->input(0), "DequantizeLinear");
  if (source == nullptr || !undoes(node, *source)) return;
  Rewriter::Values inputs = picker->inputs;
  inputs[0] = source->input(0);
  rewriter.replace(node.output(), rewriter.emitLike(*picker, inputs, picker->attributes)[0]);
}

}  // namespace plateau
