#include "passes/pipeline.h"

#include <unordered_map>

#include "ops/framework/operator.h"
#include "passes/framework/constant_folding.h"
#include "passes/passes.h"

namespace plateau {
namespace {

// A model runs without the optional passes, only slower or in more memory. Tests compare both ways.
enum class Need : uint8_t { Required, Optional };
using enum Need;

struct ListedPass {
  Pass* pass;
  Need need;
};

// The passes, in the order in which they run.
constexpr ListedPass kPasses[] = {
    // Operators that are defined as other operators.
    {expandAttentionProjection, Required},
    {expandCrossEntropy, Required},
    {expandElementwiseAliases, Required},
    {expandIntegerResize, Required},
    {expandLoops, Required},
    {expandPhase, Required},
    {expandQLinear, Required},
    {expandQuantizedProducts, Required},
    {expandEinsum, Required},

    // Nodes that would hide a pattern from the passes below.
    {widenHalves, Optional},
    {bypassSequences, Optional},
    {dropIdleElementwise, Optional},

    // Functions that an exporter has spelled out in pieces.
    {recognizeActivations, Optional},
    {recognizeNorms, Optional},

    // These look for plain MatMuls and Convs, so they come before the lowering.
    {fuseAttention, Optional},
    {fuseDequantizedWeights, Optional},

    // Products, convolutions and recurrent layers become our own operators.
    {fused::lowerProducts, Required},
    {lowerRecurrent, Required},

    // What surrounds a product moves into it. That can scale its weights, so they are packed afterwards.
    {fused::fuseConvPadding, Optional},
    {fused::fuseEpilogue, Optional},
    {fuseQuantizedEpilogue, Optional},
    {fused::packProducts, Required},

    // The elementwise operators that no other pass took.
    {fuseChains, Optional},
};

// Each reader of a float16 activation has its own Cast, and patterns must see that they read one value.
bool widensHalves(const Node& node) {
  return node.op == "Cast" && node.inputs[0]->type == DataType::Float16 &&
         node.inputs[0]->constant == nullptr;
}

// Exporters repeat the same shape arithmetic in every layer. Other nodes are left alone: sharing them
// would keep large tensors alive for longer and stand in the way of fusions.
void shareShapeArithmetic(Rewriter& rewriter) {
  std::unordered_map<std::string, const Node*> seen;
  rewriter.sweep([&](Rewriter&, const Node& node) {
    if (node.op == "Identity") return rewriter.replace(node.outputs[0], node.inputs[0]);
    if (node.outputs.size() != 1 || node.instance->traits.neverFold) return;
    if (node.outputs[0]->type != DataType::Int64 && !widensHalves(node)) return;
    const Node*& first = seen[recipeOf(node)];
    if (first == nullptr || first->removed || first->graph != node.graph) first = &node;
    rewriter.replace(node.outputs[0], first->outputs[0]);
  });
}

}  // namespace

void runPasses(Rewriter& rewriter, bool optimize) {
  if (optimize) shareShapeArithmetic(rewriter);
  for (const auto& [pass, need] : kPasses) {
    if (optimize || need == Required) rewriter.sweep(pass);
  }
  // Folds what the last pass made constant.
  rewriter.sweep([](Rewriter&, const Node&) {});
}

}  // namespace plateau
