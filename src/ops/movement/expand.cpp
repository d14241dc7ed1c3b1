

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class Expand : public Operator {
 public:
  explicit Expand(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    setup.acceptsStrides({0});
    setup.acceptsEncoded({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const PartRows* part = call.part();
    const Shape shape = part != nullptr ? part->outputShape() : broadcastShapes(data.shape, call.integers(1));
    call.view(0, 0, shape, data.broadcastStrides(shape));
  }

  bool reach(Cut& cut) override { return cut.broadcasts({0}); }
};

constexpr OperatorEntry kOperators[] = {{"Expand", create<Expand>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
