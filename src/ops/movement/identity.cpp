

#include "ops/framework/registry.h"

namespace plateau {
namespace {

class Identity : public Operator {
 public:
  explicit Identity(Setup& setup) {
    setup.arity(1, 1);
    setup.acceptsStrides({0});
    setup.acceptsSpecial({0});
  }
  void prepare(Prepare& call) override { call.forward(0, 0); }
};

constexpr OperatorEntry kOperators[] = {{"Identity", create<Identity>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
