#include "ops/elementwise/chain.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/symbolic_functions.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using kernels::ElementStep;
using kernels::kMostSteps;

constexpr int kOperands = kFirstChainResult + kMostSteps;

// A step whose result is smaller than the output, such as a gate for each channel, is computed ahead at
// its own size. In the main pass it would be repeated for every element that it broadcasts to.
class Chain : public Operator {
 public:
  explicit Chain(Setup& setup) : steps_(chainSteps(setup.attributes())) {
    setup.acceptsStrides(InputSet::all());
    for (ElementStep& step : steps_) {
      step.loop = kernels::isUnary(step.function) ? kernels::unaryLoop(step.function, DataType::Float32)
                                                  : kernels::binaryLoop(step.function, DataType::Float32);
    }
  }

  void prepare(Prepare& call) override {
    outputCount_ = broadcastOutput(call, call.inputCount()).count();
    call.allowInPlace(0, InputSet::all());
    Operands operands;
    ahead_ = call.scratch<float>(findStepsAhead(call, operands));
  }

  bool reach(Cut& cut) override { return cut.broadcasts(InputSet::all()); }

  void infer(Inference& call) override {
    inferBroadcast(call);
    call.mapElements(call.inputCount(), [&](std::span<const Expr> inputs) {
      Exprs values(inputs.begin(), inputs.end());
      values.resize(kFirstChainResult);
      for (const ElementStep& step : steps_) {
        const Expr& second = values[kernels::isUnary(step.function) ? step.a : step.b];
        values.push_back(
            storedAs(DataType::Float32, applySymbolically(step, DataType::Float32, values[step.a], second)));
      }
      return values.back();
    });
  }

  void compute(Compute& call) override {
    Operands operands;
    findStepsAhead(call, operands);
    float* scratch = call.scratch(ahead_);
    // Where each operand is among the main pass's values, which are its inputs followed by its results.
    uint8_t position[kOperands];
    const Tensor* inputs[kernels::kMostStepInputs];
    uint8_t inputCount = 0;
    ElementStep mainSteps[kMostSteps];
    int mainCount = 0;

    for (size_t index = 0; index < steps_.size(); ++index) {
      const ElementStep& step = steps_[index];
      if (operands.tensors[kFirstChainResult + index] != nullptr) {
        Tensor& result = operands.results[index];
        result.data = reinterpret_cast<std::byte*>(scratch);
        scratch += result.count();
        const ElementStep alone{.loop = step.loop, .function = step.function, .parameters = step.parameters};
        const Tensor* pair[] = {operands.tensors[step.a], operands.tensors[step.b]};
        kernels::runSteps({&alone, 1}, pair, result);
        continue;
      }
      for (const int operand : {step.a, step.b}) {
        const Tensor* tensor = operands.tensors[operand];
        if (tensor == nullptr) continue;
        position[operand] = std::find(inputs, inputs + inputCount, tensor) - inputs;
        if (position[operand] == inputCount) inputs[inputCount++] = tensor;
      }
    }
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (operands.tensors[kFirstChainResult + index] != nullptr) continue;
      position[kFirstChainResult + index] = inputCount + mainCount;
      ElementStep& step = mainSteps[mainCount++] = steps_[index];
      step.a = position[step.a];
      step.b = position[step.b];
    }
    kernels::runSteps({mainSteps, mainSteps + mainCount}, {inputs, inputs + inputCount}, call.output(0));
  }

 private:
  struct Operands {
    // Null for the results of the main pass.
    const Tensor* tensors[kOperands];
    Tensor results[kMostSteps];
  };

  // Returns how many elements their results have.
  int64_t findStepsAhead(const Call& call, Operands& operands) const {
    constexpr int64_t kTooSmallToMatter = 256;
    for (int input = 0; input < call.inputCount(); ++input) operands.tensors[input] = &call.input(input);
    int64_t elements = 0;
    for (size_t index = 0; index < steps_.size(); ++index) {
      const Tensor* a = operands.tensors[steps_[index].a];
      const Tensor* b = operands.tensors[steps_[index].b];
      operands.tensors[kFirstChainResult + index] = nullptr;
      if (outputCount_ <= kTooSmallToMatter || a == nullptr || b == nullptr) continue;
      const Shape shape = broadcastShapes(a->shape, b->shape);
      if (shape.count() == outputCount_) continue;
      operands.results[index] = Tensor::contiguous(DataType::Float32, shape);
      operands.tensors[kFirstChainResult + index] = &operands.results[index];
      elements += shape.count();
    }
    return elements;
  }

  std::vector<ElementStep> steps_;
  int64_t outputCount_ = 0;
  Scratch<float> ahead_;
};

constexpr OperatorEntry kOperators[] = {{kChainOperator, create<Chain>}};
const OperatorFamily kFamily(kOperators);

constexpr size_t kNumbersPerStep = 6;

}  // namespace

Attributes chainAttributes(const std::vector<ElementStep>& steps) {
  std::vector<float> numbers(steps.size() * kNumbersPerStep);
  float* next = numbers.data();
  for (const ElementStep& step : steps) {
    *next++ = static_cast<float>(step.function);
    *next++ = step.a;
    *next++ = step.b;
    *next++ = static_cast<float>(step.parameters.kind);
    *next++ = step.parameters.alpha;
    *next++ = step.parameters.beta;
  }
  return {{"steps", std::move(numbers)}};
}

std::vector<ElementStep> chainSteps(const Attributes& attributes) {
  const std::span<const float> numbers = attributes.reals("steps");
  std::vector<ElementStep> steps(numbers.size() / kNumbersPerStep);
  const float* next = numbers.data();
  for (ElementStep& step : steps) {
    step.function = static_cast<kernels::Function>(*next++);
    step.a = static_cast<uint8_t>(*next++);
    step.b = static_cast<uint8_t>(*next++);
    step.parameters.kind = static_cast<kernels::Activation::Kind>(*next++);
    step.parameters.alpha = *next++;
    step.parameters.beta = *next++;
  }
  return steps;
}

}  // namespace plateau
