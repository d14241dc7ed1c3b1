

#include "ops/framework/reach.h"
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

  bool reach(Cut& cut) override { return cut.sameRows(0, cut.axis); }
};

constexpr OperatorEntry kOperators[] = {{"Identity", create<Identity>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
