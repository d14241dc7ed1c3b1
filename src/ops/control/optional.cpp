// An optional is its value, or at run time a tensor of no type.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class OptionalOperator : public Operator {
 protected:
  OptionalOperator(Setup& setup, int leastInputs) {
    setup.arity(leastInputs, 1);
    setup.acceptsSpecial({0});
    setup.acceptsStrides({0});
  }
};

class Optional : public OptionalOperator {
 public:
  explicit Optional(Setup& setup) : OptionalOperator(setup, 0) {
    // An input has its own type.
    if (setup.hasInput(0)) {
      setup.ignoreAttributes({"type"});
      return;
    }
    setup.neverFold();
    const int64_t code = setup.attributes().integer("type");
    const auto sequenceBit = static_cast<int64_t>(DataType::Sequence);
    const DataType element = typeFromOnnx(code & ~sequenceBit);
    setup.outputType(0, (code & sequenceBit) != 0 ? sequenceOf(element) : element);
  }

  void prepare(Prepare& call) override {
    if (call.hasInput(0)) return call.forward(0, 0);
    call.emptyOptional(0);
  }
};

class OptionalHasElement : public OptionalOperator {
 public:
  explicit OptionalHasElement(Setup& setup) : OptionalOperator(setup, 0) {
    setup.readsShapeOnly({0});
    setup.outputType(0, DataType::Bool);
  }

  void prepare(Prepare& call) override { call.output(0, {}); }

  void compute(Compute& call) override {
    *call.out<uint8_t>(0) = call.hasInput(0) && call.input(0).type != DataType::Undefined ? 1 : 0;
  }
};

class OptionalGetElement : public OptionalOperator {
 public:
  explicit OptionalGetElement(Setup& setup) : OptionalOperator(setup, 1) {}

  void prepare(Prepare& call) override {
    require(call.input(0).type != DataType::Undefined, "input 0 is an empty optional");
    call.forward(0, 0);
  }
};

constexpr OperatorEntry kOperators[] = {
    {"Optional", create<Optional>},
    {"OptionalGetElement", create<OptionalGetElement>},
    {"OptionalHasElement", create<OptionalHasElement>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
