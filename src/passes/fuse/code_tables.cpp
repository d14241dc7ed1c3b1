// A function between DequantizeLinear and QuantizeLinear has only 256 arguments, so it becomes a table.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"

namespace plateau {
namespace {

constexpr std::string_view kFunctions[] = {"Elu",         "Erf",       "Exp",       "Gelu",
                                           "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
                                           "Sigmoid",     "Softplus",  "Swish",     "Tanh"};

bool isByte(const Value* value) { return value->type == DataType::Int8 || value->type == DataType::UInt8; }

bool hasOneScale(const Node& node) {
  return Rewriter::knownScalar(node.input(1)) && node.attributes.integer("block_size", 0) == 0 &&
         (node.input(2) == nullptr || Rewriter::knownScalar(node.input(2)));
}

}  // namespace

void fuseCodeTables(Rewriter& rewriter, const Node& node) {
  const Node* function = node.op == "QuantizeLinear" ? rewriter.soleProducer(node.input(0)) : nullptr;
  if (function == nullptr || !std::ranges::contains(kFunctions, function->op)) return;
  const Node* source = rewriter.producer(function->input(0), "DequantizeLinear");
  if (source == nullptr || !isByte(source->input(0)) || !isByte(node.output())) return;
  if (!hasOneScale(*source) || !hasOneScale(node)) return;

  // The same three nodes make the table, from every code.
  uint8_t codes[256];
  std::iota(std::begin(codes), std::end(codes), 0);
  Value* table = rewriter.constant(Tensor::contiguous(source->input(0)->type, {1, 256}, codes));
  for (const Node* step : {source, function, &node}) {
    Rewriter::Values inputs = step->inputs;
    inputs[0] = table;
    table = rewriter.emitLike(*step, inputs, step->attributes)[0];
  }
  rewriter.replace(node.output(), rewriter.emit("plateau.LookUp", {source->input(0), table}));
}

}  // namespace plateau
