// Functions of one operand, activations among them.
#include <algorithm>
#include <array>
#include <cfloat>

#include "ops/elementwise/activation_attributes.h"
#include "ops/elementwise/elementwise.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using kernels::ElementStep;
using enum kernels::Function;

constexpr TypeSet kSignedNumbers = kFloatTypes | kSignedTypes;
constexpr TypeSet kKernelTypes{DataType::Float32, DataType::Float64, DataType::Int64, DataType::UInt64,
                               DataType::Bool};

struct UnaryFunction {
  std::string_view op;
  kernels::Function function;
  TypeSet types = kFloatTypes;
};

constexpr UnaryFunction kFunctions[] = {
    {"Abs", Abs, kNumberTypes},
    {"Acos", Acos},
    {"Acosh", Acosh},
    {"Asin", Asin},
    {"Asinh", Asinh},
    {"Atan", Atan},
    {"Atanh", Atanh},
    {"BitwiseNot", BitwiseNot, kIntegerTypes},
    {"Ceil", Ceil},
    {"Celu", Celu},
    {"Cos", Cos},
    {"Cosh", Cosh},
    {"Elu", Elu},
    {"Erf", Erf, kNumberTypes},
    {"Exp", Exp},
    {"Expm1", Expm1},
    {"Floor", Floor},
    {"Gelu", Activate},
    {"HardSigmoid", Activate},
    {"HardSwish", Activate},
    {"IsInf", IsInf, kFloatTypes | kTinyFloatTypes},
    {"IsNaN", IsNaN, kFloatTypes | kTinyFloatTypes},
    {"LeakyRelu", Activate},
    {"Log", Log},
    {"Log1p", Log1p},
    {"Mish", Mish},
    {"Neg", Neg, kSignedNumbers},
    {"Not", Not, {DataType::Bool}},
    {"Reciprocal", Reciprocal},
    {"Relu", Activate, kSignedNumbers},
    {"Round", Round},
    {"Selu", Selu},
    {"Shrink", Shrink, kNumberTypes},
    {"Sigmoid", Activate},
    {"Sign", Sign, kNumberTypes},
    {"Sin", Sin},
    {"Sinh", Sinh},
    {"Softplus", Softplus},
    {"Softsign", Softsign},
    {"Sqrt", Sqrt},
    {"Swish", Activate},
    {"Tan", Tan},
    {"Tanh", Activate},
    {"ThresholdedRelu", ThresholdedRelu},
    {"com.microsoft.Gelu", Activate},
    {"com.microsoft.QuickGelu", Activate},
};

const UnaryFunction* findFunction(std::string_view op) {
  const auto* found = std::ranges::find(kFunctions, op, &UnaryFunction::op);
  return found != std::end(kFunctions) ? found : nullptr;
}

kernels::Activation parametersOf(const UnaryFunction& entry, const Attributes& attributes) {
  switch (entry.function) {
    case Activate:
      return *activationOf(entry.op, attributes);
    case Elu:
    case Celu:
    case ThresholdedRelu:
      return {.alpha = attributes.real("alpha", 1)};
    case Selu:
      return {.alpha = attributes.real("alpha", 1.67326319F), .beta = attributes.real("gamma", 1.05070102F)};
    case Shrink:
      return {.alpha = attributes.real("lambd", 0.5F), .beta = attributes.real("bias", 0)};
    case IsInf:
      return {.alpha = attributes.flag("detect_negative", true) ? 1.0F : 0.0F,
              .beta = attributes.flag("detect_positive", true) ? 1.0F : 0.0F};
    default:
      return {};
  }
}

class Unary : public ElementwiseOperator {
 public:
  explicit Unary(Setup& setup) : ElementwiseOperator(setup, 1) {
    step_ = *unaryStep(setup.op(), setup.attributes());
    setup.requireTypes({0}, findFunction(setup.op())->types);
    step_.loop = kernels::unaryLoop(step_.function, setup.computeIn({0}, kKernelTypes));
    if (kernels::givesBool(step_.function)) setup.outputType(0, DataType::Bool);
  }
};

class Clip : public Operator {
 public:
  explicit Clip(Setup& setup) {
    setup.arity(1, setup.opset() < 11 ? 1 : 3);
    setup.requireTypes({0}, setup.opset() < 11 ? kFloatTypes : kNumberTypes);
    setup.acceptsStrides(InputSet::all());
    type_ = setup.computeIn(InputSet::all(), kKernelTypes);
    if (setup.opset() < 11) {
      low_ = setup.attributes().real("min", -FLT_MAX);
      high_ = setup.attributes().real("max", FLT_MAX);
    } else if (type_ == DataType::Float64) {
      low_ = -DBL_MAX;
      high_ = DBL_MAX;
    }
  }

  void prepare(Prepare& call) override {
    for (const int bound : {1, 2}) {
      if (!call.hasInput(bound)) continue;
      require(call.input(bound).count() == 1, "a bound must be one value, not {}", call.input(bound).shape);
    }
    broadcastOutput(call, 1);
    call.allowInPlace(0, {0});
  }

  bool reach(Cut& cut) override { return cut.sameRows(0, cut.axis); }

  void infer(Inference& call) override {
    call.probe();
    call.mapElements(1, [&](std::span<const Expr> operands) {
      const bool isReal = kFloatTypes.contains(type_);
      Expr result = isReal && call.inputCount() == 1 ? clamp(operands[0], low_, high_) : operands[0];
      if (call.hasInput(1)) result = max(result, call.input(1).anyElement());
      return call.hasInput(2) ? min(result, call.input(2).anyElement()) : result;
    });
  }

  void compute(Compute& call) override {
    if (kIntegerTypes.contains(type_)) {
      const bool isSigned = type_ == DataType::Int64;
      int64_t low = call.hasInput(1) ? call.integer(1) : isSigned ? INT64_MIN : 0;
      int64_t high = call.hasInput(2) ? call.integer(2) : isSigned ? INT64_MAX : -1;
      return clipBetween(call, &low, &high);
    }
    double low = call.hasInput(1) ? call.real(1) : low_;
    double high = call.hasInput(2) ? call.real(2) : high_;
    if (type_ == DataType::Float64) return clipBetween(call, &low, &high);

    const ElementStep step{
        .loop = kernels::unaryLoop(Activate, type_),
        .parameters = {kernels::Activation::Kind::Clip, static_cast<float>(low), static_cast<float>(high)}};
    const Tensor* input = &call.input(0);
    kernels::runSteps({&step, 1}, {&input, 1}, call.output(0));
  }

 private:
  void clipBetween(Compute& call, void* low, void* high) const {
    const Tensor lowTensor = Tensor::contiguous(type_, {}, low);
    const Tensor highTensor = Tensor::contiguous(type_, {}, high);
    const Tensor* inputs[] = {&call.input(0), &lowTensor, &highTensor};
    const ElementStep steps[] = {{.loop = kernels::binaryLoop(Max, type_), .a = 0, .b = 1},
                                 {.loop = kernels::binaryLoop(Min, type_), .a = 3, .b = 2}};
    kernels::runSteps(steps, inputs, call.output(0));
  }

  DataType type_;
  double low_ = -FLT_MAX;
  double high_ = FLT_MAX;
};

// An Add and a Gelu: see passes/expand/elementwise_aliases.cpp.
class GeluWithBias : public LoweredOperator {
 public:
  GeluWithBias(Setup& setup, int leastInputs) : LoweredOperator(setup) {
    setup.arity(leastInputs, 2);
    setup.requireTypes({0}, kFloatTypes);
    setup.requireSameType({0, 1});
  }
};

constexpr auto kFunctionOperators = entriesFor<Unary>(kFunctions);
const OperatorFamily kFunctionFamily(kFunctionOperators);

constexpr OperatorEntry kOperators[] = {
    {"Clip", create<Clip>},
    {"com.microsoft.BiasGelu", create<GeluWithBias, 2>},
    {"com.microsoft.FastGelu", create<GeluWithBias, 1>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace

std::optional<ElementStep> unaryStep(std::string_view op, const Attributes& attributes) {
  const UnaryFunction* entry = findFunction(op);
  if (entry == nullptr) return std::nullopt;
  return ElementStep{.function = entry->function, .parameters = parametersOf(*entry, attributes)};
}

}  // namespace plateau
