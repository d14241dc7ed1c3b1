

#include "core/element_store.h"
#include "ops/creation/random_operator.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Bernoulli : public RandomOperator {
 public:
  explicit Bernoulli(Setup& setup) : RandomOperator(setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.outputType(
        0, typeAttribute(setup, "dtype", setup.inputType(0), kNumberTypes | TypeSet{DataType::Bool}));
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    const Tensor& chances = call.input(0);
    for (size_t i = 0, count = chances.count(); i < count; ++i) {
      storeReal(call.output(0), i, source_.uniform() < chances.realAt(i) ? 1 : 0);
    }
  }
};

constexpr OperatorEntry kOperators[] = {{"Bernoulli", create<Bernoulli>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
