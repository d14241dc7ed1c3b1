// plateau.LookUp, which replaces each 8-bit code by its entry in a table of 256.
#include "kernels/movement/indexed.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class LookUp : public Operator {
 public:
  explicit LookUp(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({0, 1}, kByteTypes);
    setup.acceptsStrides({0});
    setup.outputType(0, setup.inputType(1));
  }

  void prepare(Prepare& call) override {
    require(call.input(1).count() == 256, "its table cannot have the shape {}", call.input(1).shape);
    const Shape order = call.input(0).memoryOrder();
    call.requireOrder(0, order);
    call.output(0, call.input(0).shape, order);
  }

  bool reach(Cut& cut) override { return cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    kernels::lookUpBytes(call.in<uint8_t>(1), call.in<uint8_t>(0), static_cast<int>(call.input(0).count()),
                         call.out<uint8_t>(0));
  }
};

constexpr OperatorEntry kOperators[] = {{"plateau.LookUp", create<LookUp>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
