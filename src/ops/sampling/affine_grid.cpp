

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
      double starts[3] = {};
      double steps[3] = {};
      for (int axis = 0; axis < axes; ++axis) {
        const int first = (image * axes + axis) * (axes + 1);
        for (int i = 0; i <= axes; ++i) starts[axis] += thetas.realAt(first + i) * point[i];
        steps[axis] = thetas.realAt(first) * spacing;
      }
      writeRow(grid, row * width * axes, starts, steps);
    });
  }

 private:
  static void writeRow(const Tensor& grid, int first, const double* starts, const double* steps) {
    const auto axes = static_cast<int>(grid.shape.back());
    const auto width = static_cast<int>(grid.shape[axes]);
    if (grid.type == Float32 && axes == 2)
      return kernels::writeRampPairs(starts, steps, width, grid.as<float>() + first);
    for (int axis = 0; axis < axes; ++axis, ++first) {
      if (grid.type == Float32) {
        kernels::writeRamp(starts[axis], steps[axis], width, axes, grid.as<float>() + first);
      } else {
        for (int x = 0; x < width; ++x) storeReal(grid, first + x * axes, starts[axis] + steps[axis] * x);
      }
    }
  }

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
