// Joins float32 elementwise operators whose results have no other reader into one chain, which passes over
// memory once. Each step rounds as it would alone.
#include <algorithm>

#include "ops/elementwise/chain.h"
#include "ops/elementwise/elementwise.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau {
namespace {

using kernels::ElementStep;

struct Chain {
  std::vector<Value*> inputs;
  std::vector<ElementStep> steps;

  uint8_t addInput(Value* value) {
    const auto position = static_cast<uint8_t>(std::ranges::find(inputs, value) - inputs.begin());
    if (position == inputs.size()) inputs.push_back(value);
    return position;
  }

  // Returns the operand that stands for the other chain's result.
  uint8_t append(const Chain& other) {
    const size_t earlier = steps.size();
    for (ElementStep step : other.steps) {
      for (uint8_t* operand : {&step.a, &step.b}) {
        *operand = *operand < kFirstChainResult ? addInput(other.inputs[*operand]) : *operand + earlier;
      }
      steps.push_back(step);
    }
    return kFirstChainResult + steps.size() - 1;
  }
};

// The node as a chain, which has no steps if the node cannot be part of one.
Chain chainOf(const Node* node) {
  const auto isFloat = [](const Value* value) {
    return value != nullptr && value->type == DataType::Float32;
  };
  if (node == nullptr || !isFloat(node->input(0)) || !isFloat(node->output())) return {};
  if (node->op == kChainOperator) return {node->inputs, chainSteps(node->attributes)};

  std::optional<ElementStep> step;
  if (const auto activation = matchActivation(*node)) {
    step = ElementStep{.parameters = *activation};
  } else if (node->inputs.size() == 1) {
    step = unaryStep(node->op, node->attributes);
  } else if (node->inputs.size() == 2 && isFloat(node->input(1))) {
    step = binaryStep(node->op, node->attributes);
  }
  if (!step) return {};
  if (step->function == kernels::Function::Pow) {
    // A Pow whose exponent is not known stays out: run alone, it notices a simple one and takes a faster
    // loop.
    const std::optional<double> exponent = Rewriter::knownScalar(node->input(1));
    if (!exponent) return {};
    step->function = powerFunction(*exponent);
  }
  Chain chain;
  step->a = chain.addInput(node->input(0));
  step->b = chain.addInput(node->input(kernels::isUnary(step->function) ? 0 : 1));
  chain.steps.push_back(*step);
  return chain;
}

}  // namespace

void fuseChains(Rewriter& rewriter, const Node& node) {
  const Chain own = chainOf(&node);
  if (own.steps.size() != 1) return;
  Chain fused;
  uint8_t operands[2];
  for (size_t input = 0; input < own.inputs.size(); ++input) {
    const Chain before = chainOf(rewriter.soleProducer(own.inputs[input]));
    const bool joins =
        !before.steps.empty() && fused.steps.size() + before.steps.size() < kernels::kMostSteps;
    operands[input] = joins ? fused.append(before) : fused.addInput(own.inputs[input]);
  }
  if (fused.steps.empty()) return;
  ElementStep last = own.steps[0];
  last.a = operands[last.a];
  last.b = operands[last.b];
  fused.steps.push_back(last);
  rewriter.replace(node.output(), rewriter.emit(kChainOperator, fused.inputs, chainAttributes(fused.steps)));
}

}  // namespace plateau
