// They read and write channels-last.

#include "kernels/sampling/sample.h"
#include "kernels/threads/thread_pool.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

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
    {"MaxRoiPool", create<PoolRegions, false>},
    {"RoiAlign", create<PoolRegions, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
