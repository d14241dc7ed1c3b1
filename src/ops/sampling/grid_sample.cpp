
#include "core/element_store.h"
#include "kernels/sampling/sample.h"
#include "ops/convolution/window.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

using enum DataType;

class GridSample : public Operator {
 public:
  explicit GridSample(Setup& setup) {
    using Sample = kernels::GridSample;
    const Attributes& attributes = setup.attributes();
    setup.arity(2, 2);
    setup.requireTypes({1}, kFloatTypes);
    // The grid is computed in the image's precision.
    setup.computeIn({0}, {Float32, Float64});
    setup.acceptsStrides({0});
    const int mode =
        attributes.choice("mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"});
    sample_.mode = static_cast<Sample::Mode>(mode % 3);
    sample_.padding =
        static_cast<Sample::Padding>(attributes.choice("padding_mode", {"zeros", "border", "reflection"}));
    sample_.alignsCorners = attributes.flag("align_corners");
  }

  void prepare(Prepare& call) override {
    const Shape sizes = spatialDims(call.input(0).shape);
    sample_.rank = sizes.rank();
    sample_.isPlanar = call.input(0).type == Float32 && sample_.rank == 2 && call.input(0).strides[1] != 1;
    const Shape order = sample_.isPlanar ? Shape::iota(4) : channelsLastOrder(sizes.rank() + 2);
    const Tensor& input = call.requireOrder(0, order);
    const Tensor& grid = call.input(1);
    require(
        grid.rank() == input.rank() && grid.shape[0] == input.shape[0] && grid.shape.back() == sizes.rank(),
        "a grid of the shape {} does not suit an input of the shape {}", grid.shape, input.shape);
    Shape shape = grid.shape.slice(0, grid.rank() - 1);
    shape.insert(1, input.shape[1]);
    call.output(0, shape, order);
    sample_.images = static_cast<int>(shape[0]);
    sample_.channels = static_cast<int>(shape[1]);
    sample_.points = static_cast<int>(shape.count(2, shape.rank()));
    for (int axis = 0; axis < sizes.rank(); ++axis) sample_.sizes[axis] = static_cast<int>(sizes[axis]);
    if (grid.type != input.type) converted_ = call.scratch<std::byte>(byteSize(input.type, grid.count()));
  }

  void compute(Compute& call) override {
    const DataType type = call.input(0).type;
    Tensor grid = call.input(1);
    if (grid.type != type) {
      grid = Tensor::contiguous(type, grid.shape, call.scratch(converted_));
      for (int64_t i = 0, count = grid.count(); i < count; ++i) storeReal(grid, i, call.input(1).realAt(i));
    }
    if (type == Float32)
      return kernels::gridSample(sample_, call.in<float>(0), grid.as<float>(), call.out<float>(0));
    kernels::gridSample(sample_, call.in<double>(0), grid.as<double>(), call.out<double>(0));
  }

 private:
  kernels::GridSample sample_{};
  Scratch<std::byte> converted_;
};

constexpr OperatorEntry kOperators[] = {{"GridSample", create<GridSample>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
