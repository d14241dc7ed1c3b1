// Operators that sample images at positions or in regions. They read and write channels-last.
#include "kernels/sampling/sample.h"

#include "kernels/threads/thread_pool.h"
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
    const Tensor& input = call.requireChannelsLast(0);
    const Tensor& grid = call.input(1);
    require(
        grid.rank() == input.rank() && grid.shape[0] == input.shape[0] && grid.shape.back() == sizes.rank(),
        "a grid of the shape {} does not suit an input of the shape {}", grid.shape, input.shape);
    Shape shape = grid.shape.slice(0, grid.rank() - 1);
    shape.insert(1, input.shape[1]);
    call.output(0, shape, channelsLastOrder(shape.rank()));
    sample_.images = static_cast<int>(shape[0]);
    sample_.channels = static_cast<int>(shape[1]);
    sample_.points = static_cast<int>(shape.count(2, shape.rank()));
    sample_.rank = sizes.rank();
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
    const Tensor& grid = call.output(0);
    const auto axes = static_cast<int>(grid.shape.back());
    const auto width = static_cast<int>(grid.shape[axes]);
    const auto rows = static_cast<int>(grid.shape.count(0, axes));
    // Along a row, each coordinate is linear.
    kernels::parallelFor(rows, [&](int row, int) {
      double point[4] = {coordinate(0, width)};
      point[axes] = 1;
      int image = row;
      for (int axis = 1; axis < axes; ++axis) {
        const auto size = static_cast<int>(grid.shape[axes - axis]);
        point[axis] = coordinate(image % size, size);
        image /= size;
      }
      for (int axis = 0; axis < axes; ++axis) {
        const auto theta = [&](int i) {
          return call.input(0).realAt((image * axes + axis) * (axes + 1) + i);
        };
        double start = 0;
        for (int i = 0; i <= axes; ++i) start += theta(i) * point[i];
        const double step = theta(0) * (coordinate(1, width) - point[0]);
        for (int x = 0; x < width; ++x) storeReal(grid, (row * width + x) * axes + axis, start + step * x);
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

// RoiAlign, and MaxRoiPool, whose regions start with their image's index.
class PoolRegions : public Operator {
 public:
  PoolRegions(Setup& setup, bool isAligned) : isAligned_(isAligned) {
    using Mode = kernels::RegionPool::Mode;
    constexpr int64_t kMostSamples = 1024;
    const Attributes& attributes = setup.attributes();
    setup.arity(isAligned ? 3 : 2, isAligned ? 3 : 2);
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({2}, kIndexTypes);
    setup.computeIn({0, 1}, {Float32, Float64});
    setup.acceptsStrides({0});
    const Shape bins =
        isAligned ? Shape{attributes.integer("output_height", 1), attributes.integer("output_width", 1)}
                  : Shape(attributes.integers("pooled_shape"));
    require(bins.rank() == 2 && bins.count() > 0, "it cannot pool into the shape {}", bins);
    const int64_t samples = attributes.integer("sampling_ratio", 0);
    require(samples >= 0, "sampling_ratio cannot be {}", samples);
    if (samples > kMostSamples)
      fail(ErrorCode::Limit, "sampling_ratio is above the limit of {}", kMostSamples);
    pool_.mode = isAligned ? static_cast<Mode>(attributes.choice("mode", {"avg", "max"})) : Mode::Max;
    pool_.rows = static_cast<int>(bins[0]);
    pool_.columns = static_cast<int>(bins[1]);
    pool_.scale = attributes.real("spatial_scale", 1);
    pool_.samples = static_cast<int>(samples);
    pool_.hasHalfPixels = setup.opset() >= 16 && attributes.choice("coordinate_transformation_mode",
                                                                   {"half_pixel", "output_half_pixel"}) == 0;
  }

  void prepare(Prepare& call) override {
    require(call.input(0).rank() == 4, "the input has the shape {}, not one of 4 axes", call.input(0).shape);
    const Shape& shape = call.requireChannelsLast(0).shape;
    const Shape& regions = call.input(1).shape;
    require(regions.rank() == 2 && regions[1] == (isAligned_ ? 4 : 5), "the regions cannot have the shape {}",
            regions);
    if (isAligned_) {
      require(call.input(2).shape == Shape{regions[0]},
              "{} regions cannot have batch indices of the shape {}", regions[0], call.input(2).shape);
    }
    call.output(0, {regions[0], shape[1], pool_.rows, pool_.columns}, channelsLastOrder(4));
    pool_.channels = static_cast<int>(shape[1]);
    pool_.height = static_cast<int>(shape[2]);
    pool_.width = static_cast<int>(shape[3]);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    const Tensor& boxes = call.input(1);
    const Tensor& output = call.output(0);
    const auto imageOf = [&](int region) {
      return isAligned_ ? call.input(2).integerAt(region) : boxes.integerAt(int64_t{5} * region);
    };
    const auto regions = static_cast<int>(output.shape[0]);
    for (int region = 0; region < regions; ++region) {
      const int64_t image = imageOf(region);
      require(image >= 0 && image < input.shape[0], "batch index {} is out of range for {} images", image,
              input.shape[0]);
    }
    const int64_t imageSize = input.shape.count(1, 4);
    kernels::parallelFor(regions, [&](int region, int) {
      const auto run = [&]<typename T>(const T* images) {
        kernels::poolRegion(pool_, images + imageOf(region) * imageSize,
                            boxes.as<T>() + (region + 1) * boxes.shape[1] - 4,
                            output.as<T>() + region * output.strides[0]);
      };
      input.type == Float32 ? run(input.as<float>()) : run(input.as<double>());
    });
  }

 private:
  bool isAligned_;
  kernels::RegionPool pool_{};
};

constexpr OperatorEntry kOperators[] = {
    {"AffineGrid", create<AffineGrid>},
    {"GridSample", create<GridSample>},
    {"MaxRoiPool", create<PoolRegions, false>},
    {"RoiAlign", create<PoolRegions, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
