

#include "core/element_store.h"
#include "kernels/movement/ramp.h"
#include "kernels/threads/thread_pool.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

using enum DataType;

class AffineGrid : public Operator {
 public:
  explicit AffineGrid(Setup& setup) : alignsCorners_(setup.attributes().flag("align_corners")) {
    setup.arity(2, 2);
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({1}, {Int64});
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    Shape shape = call.integers(1);
    const int axes = shape.rank() - 2;
    require((axes == 2 || axes == 3) && call.input(0).shape == Shape{shape[0], axes, axes + 1},
            "a theta of the shape {} does not suit the size {}", call.input(0).shape, shape);
    shape.erase(1);
    shape.push(axes);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& thetas = call.input(0);
    const Tensor& grid = call.output(0);
    const auto axes = static_cast<int>(grid.shape.back());
    const auto width = static_cast<int>(grid.shape[axes]);
    const auto rows = static_cast<int>(grid.shape.count(0, axes));
    const double left = coordinate(0, width);
    const double spacing = coordinate(1, width) - left;
    // Along a row, each coordinate is linear.
    kernels::parallelFor(rows, [&](int row, int) {
      double point[4] = {left};
      point[axes] = 1;
      int image = row;
      for (int axis = 1; axis < axes; ++axis) {
        const auto size = static_cast<int>(grid.shape[axes - axis]);
        point[axis] = coordinate(image % size, size);
        image /= size;
      }
      for (int axis = 0; axis < axes; ++axis) {
        const auto theta = [&](int i) {
          const int at = (image * axes + axis) * (axes + 1) + i;
          return grid.type == Float32 ? thetas.as<float>()[at] : thetas.realAt(at);
        };
        double start = 0;
        for (int i = 0; i <= axes; ++i) start += theta(i) * point[i];
        const double step = theta(0) * spacing;
        const int first = row * width * axes + axis;
        if (grid.type == Float32) {
          kernels::writeRamp(start, step, width, axes, grid.as<float>() + first);
        } else {
          for (int x = 0; x < width; ++x) storeReal(grid, first + x * axes, start + step * x);
        }
      }
    });
  }

 private:
  double coordinate(int index, int size) const {
    if (!alignsCorners_) return (2.0 * index + 1) / size - 1;
    return size > 1 ? 2.0 * index / (size - 1) - 1 : -1;
  }

  bool alignsCorners_;
};

constexpr OperatorEntry kOperators[] = {{"AffineGrid", create<AffineGrid>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
