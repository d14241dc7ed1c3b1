#include "passes/framework/pipeline.h"

#include <unordered_map>

#include "ops/framework/operator.h"
#include "passes/framework/constant_folding.h"
#include "passes/framework/pass.h"

namespace plateau {
namespace {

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
  for (const Pass* pass = Pass::first(); pass != nullptr; pass = pass->next()) {
    if (optimize || !pass->isOptional()) rewriter.sweep(pass->rule());
  }
  // Folds what the last pass made constant.
  rewriter.sweep([](Rewriter&, const Node&) {});
}

}  // namespace plateau
