// Functions of two or more operands that broadcast.
#include <algorithm>
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/symbolic_functions.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using kernels::ElementStep;
using enum kernels::Function;

constexpr TypeSet kBool{DataType::Bool};
constexpr TypeSet kWideTypes{DataType::Float32, DataType::Float64, DataType::Int64, DataType::UInt64};
constexpr TypeSet kKernelTypes = kWideTypes | TypeSet{DataType::Int32, DataType::Bool, DataType::String};

struct BinaryFunction {
  std::string_view op;
  kernels::Function function;
  TypeSet types = kNumberTypes;
};

constexpr BinaryFunction kFunctions[] = {
    {"Add", Add},
    {"And", And, kBool},
    {"BitShift", ShiftLeft, kIntegerTypes},
    {"BitwiseAnd", BitwiseAnd, kIntegerTypes},
    {"BitwiseOr", BitwiseOr, kIntegerTypes},
    {"BitwiseXor", BitwiseXor, kIntegerTypes},
    {"Div", Div},
    {"Equal", Equal, kNumberTypes | kBool | TypeSet{DataType::String}},
    {"Greater", Greater},
    {"GreaterOrEqual", GreaterOrEqual},
    {"Less", Less},
    {"LessOrEqual", LessOrEqual},
    {"Mod", Mod},
    {"Mul", Mul},
    {"Or", Or, kBool},
    {"PRelu", PRelu},
    {"Sub", Sub},
    {"Xor", Xor, kBool},
    {"plateau.Phase", Phase, kFloatTypes},
};

const BinaryFunction* findFunction(std::string_view op) {
  const auto* found = std::ranges::find(kFunctions, op, &BinaryFunction::op);
  return found != std::end(kFunctions) ? found : nullptr;
}

class Binary : public ElementwiseOperator {
 public:
  explicit Binary(Setup& setup) : ElementwiseOperator(setup, 2) {
    step_ = *binaryStep(setup.op(), setup.attributes());
    setup.requireTypes({0, 1}, findFunction(setup.op())->types);
    step_.loop = kernels::binaryLoop(step_.function, setup.computeIn({0, 1}, kKernelTypes));
    if (kernels::givesBool(step_.function)) setup.outputType(0, DataType::Bool);
  }

  void prepare(Prepare& call) override {
    // Fails if the slope would make the input larger.
    if (step_.function == PRelu) call.input(1).broadcastStrides(call.input(0).shape);
    ElementwiseOperator::prepare(call);
  }
};

class Power : public ElementwiseOperator {
 public:
  explicit Power(Setup& setup) : ElementwiseOperator(setup, 2) {
    setup.requireTypes({0}, kFloatTypes | kIndexTypes);
    setup.requireTypes({1}, kNumberTypes);
    step_.function = Pow;
    generalLoop_ = kernels::powerLoop(setup.computeIn({0}, kKernelTypes), setup.computeIn({1}, kWideTypes));
  }

  void compute(Compute& call) override {
    const Tensor* inputs[] = {&call.input(0), &call.input(1)};
    step_.loop = generalLoop_;
    // One exponent that a float holds exactly takes a float32 loop, whatever its own type.
    float exponent = inputs[1]->count() == 1 ? static_cast<float>(call.real(1)) : NAN;
    const Tensor scalar = Tensor::contiguous(DataType::Float32, {}, &exponent);
    if (inputs[0]->type == DataType::Float32 && std::fabs(exponent) <= 0x1p24F && exponent == call.real(1)) {
      step_.loop = kernels::binaryLoop(powerFunction(exponent), DataType::Float32);
      inputs[1] = &scalar;
    }
    kernels::runSteps({&step_, 1}, inputs, call.output(0));
  }

 private:
  kernels::ElementLoop generalLoop_;
};

class Where : public ElementwiseOperator {
 public:
  explicit Where(Setup& setup) : ElementwiseOperator(setup, 3) {
    setup.requireTypes({0}, kBool);
    setup.requireTypes({1}, kNumberTypes | kBool | TypeSet{DataType::String});
    const DataType type = setup.requireSameType({1, 2});
    setup.outputType(0, type);
    step_.loop = kernels::selectLoop(elementSize(type));
  }

  void infer(Inference& call) override {
    inferBroadcast(call);
    call.mapElements(3, [](std::span<const Expr> operands) {
      const Expr& condition = operands[0];
      return condition.isConstant() ? operands[condition.is(0) ? 2 : 1] : either(operands[1], operands[2]);
    });
  }
};

// Folds any number of inputs into the output, one at a time.
class Variadic : public Operator {
 public:
  Variadic(Setup& setup, kernels::Function function, bool averages = false) : averages_(averages) {
    setup.arity(1, Setup::kAny);
    setup.requireTypes({0}, function == Add ? kFloatTypes : kNumberTypes);
    setup.acceptsStrides(InputSet::all());
    step_.function = function;
    step_.loop = kernels::binaryLoop(function, setup.computeIn(InputSet::all(), kKernelTypes));
  }

  void prepare(Prepare& call) override {
    if (call.inputCount() == 1) return call.forward(0, 0);
    broadcastOutput(call, call.inputCount());
    if (call.inputCount() == 2) call.allowInPlace(0, {0, 1});
  }

  bool reach(Cut& cut) override { return cut.broadcasts(InputSet::all()); }

  void infer(Inference& call) override {
    inferBroadcast(call);
    call.mapElements(call.inputCount(), [&](std::span<const Expr> operands) {
      const DataType type = call.input(0).type;
      Expr result = operands[0];
      for (const Expr& operand : operands.subspan(1))
        result = storedAs(type, applySymbolically(step_, type, result, operand));
      return averages_ ? realQuotient(result, call.inputCount()) : result;
    });
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    for (int input = 1; input < call.inputCount(); ++input) {
      apply(step_, input == 1 ? call.input(0) : output, call.input(input), output);
    }
    if (!averages_) return;
    double wide = call.inputCount();
    auto narrow = static_cast<float>(wide);
    void* count = output.type == DataType::Float32 ? static_cast<void*>(&narrow) : &wide;
    apply({.loop = kernels::binaryLoop(Div, output.type)}, output, Tensor::contiguous(output.type, {}, count),
          output);
  }

 private:
  static void apply(const ElementStep& step, const Tensor& a, const Tensor& b, const Tensor& output) {
    const Tensor* inputs[] = {&a, &b};
    kernels::runSteps({&step, 1}, inputs, output);
  }

  ElementStep step_;
  bool averages_;
};

constexpr auto kFunctionOperators = entriesFor<Binary>(kFunctions);
const OperatorFamily kFunctionFamily(kFunctionOperators);

constexpr OperatorEntry kOperators[] = {
    {"Max", create<Variadic, Max>}, {"Mean", create<Variadic, Add, true>}, {"Min", create<Variadic, Min>},
    {"Pow", create<Power>},         {"Sum", create<Variadic, Add>},        {"Where", create<Where>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace

std::optional<ElementStep> binaryStep(std::string_view op, const Attributes& attributes) {
  if (op == "Max") return ElementStep{.function = Max};
  if (op == "Min") return ElementStep{.function = Min};
  if (op == "Sum") return ElementStep{.function = Add};
  if (op == "Pow") return ElementStep{.function = Pow};
  const BinaryFunction* entry = findFunction(op);
  if (entry == nullptr) return std::nullopt;
  ElementStep step{.function = entry->function};
  if (step.function == Mod && attributes.flag("fmod")) step.function = FMod;
  if (step.function == ShiftLeft) {
    require(attributes.has("direction"), "the attribute direction is missing");
    if (attributes.choice("direction", {"LEFT", "RIGHT"}) == 1) step.function = ShiftRight;
  }
  return step;
}

}  // namespace plateau
