#include "passes/pipeline.h"

#include <algorithm>
#include <unordered_map>

#include "ops/framework/operator.h"
#include "passes/framework/constant_folding.h"
#include "passes/framework/rounding.h"
#include "passes/passes.h"

namespace plateau {
namespace {

// A model runs without all but the required passes, only slower or in more memory. Tests compare both ways.
enum class Role : uint8_t {
  Required,
  Optional,
  // Optional, and its results may be rounded otherwise than the file's. It is not shown the nodes whose last
  // bit matters.
  Rounds,
  // Only with the load option quantizeActivations.
  Quantizes,
};
using enum Role;

struct ListedPass {
  Pass* pass;
  Role role;
};

// The passes, in the order in which they run.
constexpr ListedPass kPasses[] = {
    // It looks for products as a file writes them, so it comes before they are expanded.
    {hoistRowSlices, Optional},

    // Operators that are defined as other operators.
    {expandChannelsLast, Required},
    {expandMicrosoftAliases, Required},
    {expandExperimental, Required},
    {expandAttentionProjection, Required},
    {expandCrossEntropy, Required},
    {expandElementwiseAliases, Required},
    {expandGemm, Required},
    {expandIntegerResize, Required},
    {expandLoops, Required},
    {expandMeanVarianceNorm, Required},
    {expandMixtureOfExperts, Required},
    {expandPhase, Required},
    {expandQLinear, Required},
    {expandQuantizedProducts, Required},
    {expandEinsum, Required},

    // Nodes that would hide a pattern from the passes below.
    {widenHalves, Rounds},
    {bypassSequences, Optional},
    {dropIdleElementwise, Optional},
    {delayExpand, Optional},
    {transposeDirectly, Optional},
    {pickCodes, Optional},

    // Functions that an exporter has spelled out in pieces.
    {recognizeActivations, Rounds},
    {recognizeNorms, Rounds},
    {recognizeSoftmax, Rounds},
    {recognizeRotary, Optional},
    {recognizeRepeatedHeads, Optional},

    // These look for plain MatMuls and Convs, so they come before the lowering.
    {fuseAttention, Rounds},
    {fuseDequantizedWeights, Optional},

    // Products, convolutions and recurrent layers become our own operators.
    {fused::lowerProducts, Required},
    {lowerRecurrent, Required},
    {quantizeActivations, Quantizes},

    // What surrounds a product moves into it. That can scale its weights, so they are packed afterwards.
    {fused::fuseConvPadding, Optional},
    {fused::fuseEpilogue, Rounds},
    {fuseQuantizedEpilogue, Rounds},
    {fused::packProducts, Required},
    {fused::shareTiedEmbeddings, Optional},

    // The elementwise operators that no other pass took.
    {fuseCodeTables, Optional},
    {fuseChains, Optional},
};

// Each reader of a float16 activation is given a Cast of its own. Those must become one, or a pattern could
// not see that the readers read the same value.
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

void sweepInsensitive(Rewriter& rewriter, Pass* pass) {
  const auto sensitive = findSensitiveValues(rewriter.mainGraph());
  rewriter.sweep([&](Rewriter&, const Node& node) {
    const auto isSensitive = [&](const Value* output) { return sensitive.contains(output); };
    if (std::ranges::none_of(node.outputs, isSensitive)) pass(rewriter, node);
  });
}

}  // namespace

void runPasses(Rewriter& rewriter, bool optimize, bool quantizes) {
  if (optimize) shareShapeArithmetic(rewriter);
  for (const auto& [pass, role] : kPasses) {
    if (role != Required && !(role == Quantizes ? quantizes : optimize)) continue;
    role == Rounds ? sweepInsensitive(rewriter, pass) : rewriter.sweep(pass);
  }
  // Folds what the last pass made constant.
  rewriter.sweep([](Rewriter&, const Node&) {});
}

}  // namespace plateau
