// A function between DequantizeLinear and QuantizeLinear has only 256 arguments, so it becomes a table. So
// does the change of scale of each input of a Concat.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"

namespace plateau {
namespace {

constexpr std::string_view kFunctions[] = {"Elu",         "Erf",       "Exp",       "Gelu",
                                           "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
                                           "Sigmoid",     "Softplus",  "Swish",     "Tanh"};

bool hasOneScale(const Node& node) {
  return Rewriter::knownScalar(node.input(1)) && node.attributes.integer("block_size", 0) == 0 &&
         (node.input(2) == nullptr || Rewriter::knownScalar(node.input(2)));
}

// The DequantizeLinear that makes `reals`, if one table can stand for it.
const Node* sourceOf(const Rewriter& rewriter, const Value* reals) {
  const Node* source = rewriter.producer(reals, "DequantizeLinear");
  return source != nullptr && kByteTypes.contains(source->input(0)->type) && hasOneScale(*source) ? source
                                                                                                  : nullptr;
}

// The steps themselves make the table, from every code. The first is the DequantizeLinear.
Value* lookUp(Rewriter& rewriter, std::initializer_list<const Node*> steps) {
  Value* input = (*steps.begin())->input(0);
  uint8_t codes[256];
  std::iota(std::begin(codes), std::end(codes), 0);
  Value* table = rewriter.constant(Tensor::contiguous(input->type, {1, 256}, codes));
  for (const Node* step : steps) {
    Rewriter::Values inputs = step->inputs;
    inputs[0] = table;
    table = rewriter.emitLike(*step, inputs, step->attributes)[0];
  }
  return rewriter.emit("plateau.LookUp", {input, table});
}

}  // namespace

void fuseCodeTables(Rewriter& rewriter, const Node& node) {
  const Node* middle = node.op == "QuantizeLinear" ? rewriter.soleProducer(node.input(0)) : nullptr;
  if (middle == nullptr || !kByteTypes.contains(node.output()->type) || !hasOneScale(node)) return;
  const bool joins = middle->op == "Concat";
  if (!joins && !std::ranges::contains(kFunctions, middle->op)) return;
  if (!std::ranges::all_of(middle->inputs,
                           [&](const Value* input) { return sourceOf(rewriter, input) != nullptr; }))
    return;
  if (!joins)
    return rewriter.replace(node.output(),
                            lookUp(rewriter, {sourceOf(rewriter, middle->input(0)), middle, &node}));
  Rewriter::Values pieces;
  for (const Value* input : middle->inputs)
    pieces.push_back(lookUp(rewriter, {sourceOf(rewriter, input), &node}));
  rewriter.replace(node.output(), rewriter.emitLike(*middle, pieces, middle->attributes)[0]);
}

}  // namespace plateau
