

#include "kernels/movement/copy.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class ConstantOfShape : public Operator {
 public:
  explicit ConstantOfShape(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kIndexTypes);
    setup.readsValues({0});
    const Tensor* value = setup.attributes().tensor("value");
    setup.outputType(0, value != nullptr ? value->type : DataType::Float32);
    if (value == nullptr) return;
    require(value->count() == 1, "its value must be one element, but has the shape {}", value->shape);
    if (kSubByteTypes.contains(value->type)) unsupported("{} values are not supported", value->type);
    kernels::copyBytes(value->data, value_, elementSize(value->type));
  }

  void prepare(Prepare& call) override {
    call.output(0, call.part() != nullptr ? call.part()->outputShape() : call.integers(0));
  }

  bool reach(Cut& /*cut*/) override { return true; }

  void infer(Inference& call) override {
    call.probe();
    SymbolicTensor& result = call.outputs[0].tensor;
    if (call.wantsElements)
      result.elementBounds = SymbolicTensor::of(Tensor::contiguous(result.type, {}, value_)).anyElement();
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    kernels::fill(out.data, out.count(), value_, elementSize(out.type));
  }

 private:
  alignas(8) std::byte value_[8] = {};
};

constexpr OperatorEntry kOperators[] = {{"ConstantOfShape", create<ConstantOfShape>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
