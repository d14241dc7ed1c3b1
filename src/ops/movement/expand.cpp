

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
    const Shape shape = broadcastShapes(data.shape, call.integers(1));
    call.view(0, 0, shape, data.broadcastStrides(shape));
  }
};

constexpr OperatorEntry kOperators[] = {{"Expand", create<Expand>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
