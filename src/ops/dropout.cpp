#include <algorithm>

#include "ops/registry.h"

namespace plateau {
namespace {

// Outside training it drops nothing.
class Dropout : public Operator {
 public:
  explicit Dropout(Setup& setup) {
    setup.arity(1, setup.opset() < 12 ? 1 : 3, 1, 2);
    setup.requireTypes({0, 1}, kFloatTypes);
    setup.requireTypes({2}, {DataType::Bool});
    setup.acceptsStrides({0});
    setup.readsValues({1, 2});
    if (setup.opset() >= 10) {
      setup.outputType(1, DataType::Bool);
    } else if (setup.outputCount() > 1) {
      setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    }
  }

  void prepare(Prepare& call) override {
    const bool trains = call.hasInput(2) && call.integer(2) != 0;
    if (trains && (!call.hasInput(1) || call.real(1) != 0)) unsupported("training mode is not supported");
    call.forward(0, 0);
    if (call.wants(1)) call.output(1, call.input(0).shape);
  }

  void compute(Compute& call) override {
    const Tensor& mask = call.output(1);
    if (mask.type == DataType::Bool) std::fill_n(mask.as<uint8_t>(), mask.count(), 1);
    if (mask.type == DataType::Float32) std::fill_n(mask.as<float>(), mask.count(), 1);
    if (mask.type == DataType::Float64) std::fill_n(mask.as<double>(), mask.count(), 1);
  }
};

constexpr OperatorEntry kOperators[] = {{"Dropout", create<Dropout>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
