

#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/movement/padding_operator.h"

namespace plateau {
namespace {

class Tile : public PaddingOperator {
 public:
  explicit Tile(Setup& setup) : PaddingOperator(setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    border_ = Border::Wrap;
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const Shape repeats = call.integers(1);
    require(repeats.rank() == shape.rank(), "the repeats {} do not fit the shape {}", repeats, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      require(repeats[axis] >= 0, "the repeats {} cannot be negative", repeats);
      shape[axis] = checkedMultiply(shape[axis], repeats[axis]);
    }
    preparePadding(call, Shape::filled(shape.rank(), 0), shape);
  }

  void infer(Inference& call) override {
    call.probe();
    call.moveElements({0});
  }
};

constexpr OperatorEntry kOperators[] = {{"Tile", create<Tile>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
