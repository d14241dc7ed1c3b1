// Gated activations: activation(gate) * value, in one pass over memory.
#include "ops/elementwise/elementwise.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class GatedActivation : public ElementwiseOperator {
 public:
  explicit GatedActivation(Setup& setup) : ElementwiseOperator(setup, 2) {
    setup.requireTypes({0}, kFloatTypes);
    const DataType type = setup.computeIn({0, 1}, {DataType::Float32, DataType::Float64});
    step_ = *unaryStep(setup.op() == "SwiGLU" ? "Swish" : "Gelu", setup.attributes());
    step_.loop = kernels::unaryLoop(step_.function, type);
    multiply_ = kernels::binaryLoop(kernels::Function::Mul, type);
  }

  void prepare(Prepare& call) override {
    require(call.input(0).shape == call.input(1).shape, "the gate has the shape {}, but the value has {}",
            call.input(0).shape, call.input(1).shape);
    ElementwiseOperator::prepare(call);
  }

  void compute(Compute& call) override {
    const Tensor* inputs[] = {&call.input(0), &call.input(1)};
    const kernels::ElementStep steps[] = {step_, {.loop = multiply_, .a = 2, .b = 1}};
    kernels::runSteps(steps, inputs, call.output(0));
  }

 private:
  kernels::ElementLoop multiply_;
};

constexpr OperatorEntry kOperators[] = {
    {"GeGLU", create<GatedActivation>},
    {"SwiGLU", create<GatedActivation>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
