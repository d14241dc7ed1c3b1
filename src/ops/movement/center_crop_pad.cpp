

#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/padding_operator.h"

namespace plateau {
namespace {

class CenterCropPad : public PaddingOperator {
 public:
  explicit CenterCropPad(Setup& setup) : PaddingOperator(setup), axes_(setup.attributes().integers("axes")) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const Shape axes = distinctAxes(Integers(axes_), shape.rank());
    const Shape sizes = call.integers(1);
    require(sizes.rank() == axes.rank(), "it has {} sizes for {} axes", sizes.rank(), axes.rank());
    sizes.count();
    Shape before = Shape::filled(shape.rank(), 0);
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = static_cast<int>(axes[i]);
      before[axis] = (sizes[i] - shape[axis]) / 2;
      shape[axis] = sizes[i];
    }
    preparePadding(call, before, shape);
  }

 private:
  Shape axes_;
};

constexpr OperatorEntry kOperators[] = {{"CenterCropPad", create<CenterCropPad>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
