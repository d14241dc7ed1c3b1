#include <cmath>
#include <numbers>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The weights of 1, cos(x) and cos(2x).
struct Cosines {
  double weights[3];
};
constexpr Cosines kHann{{0.5, -0.5, 0}};
constexpr Cosines kHamming{{25.0 / 46, -21.0 / 46, 0}};
constexpr Cosines kBlackman{{0.42, -0.5, 0.08}};

class CosineWindow : public Operator {
 public:
  CosineWindow(Setup& setup, const Cosines* cosines)
      : cosines_(*cosines), isPeriodic_(setup.attributes().flag("periodic", true)) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kIndexTypes);
    setup.readsValues({0});
    setup.outputType(0, typeAttribute(setup, "output_datatype", DataType::Float32, kNumberTypes));
    if (setup.op() == "HammingWindow" && setup.opset() >= 29)
      cosines_ = {{setup.attributes().real("alpha", 0.54F), -setup.attributes().real("beta", 0.46F), 0}};
  }

  void prepare(Prepare& call) override { call.output(0, {call.integer(0)}); }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const auto size = static_cast<int>(out.shape[0]);
    const double step = 2 * std::numbers::pi / (isPeriodic_ ? size : size - 1);
    const auto& [constant, once, twice] = cosines_.weights;
    for (int i = 0; i < size; ++i) {
      storeReal(out, i, constant + once * std::cos(step * i) + twice * std::cos(2 * step * i));
    }
  }

 private:
  Cosines cosines_;
  bool isPeriodic_;
};

constexpr OperatorEntry kOperators[] = {
    {"BlackmanWindow", create<CosineWindow, &kBlackman>},
    {"HammingWindow", create<CosineWindow, &kHamming>},
    {"HannWindow", create<CosineWindow, &kHann>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
