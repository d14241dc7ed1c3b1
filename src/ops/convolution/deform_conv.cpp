// Samples a strip of windows into a matrix, and multiplies that by the filters.
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/products/gemm.h"
#include "kernels/sampling/sample.h"
#include "kernels/threads/thread_pool.h"
#include "ops/convolution/window.h"
#include "ops/convolution/window_points.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class DeformConv : public Operator {
 public:
  explicit DeformConv(Setup& setup)
      : attributes_(setup.attributes()),
        groups_(setup.attributes().integer("group", 1)),
        offsetGroups_(setup.attributes().integer("offset_group", 1)) {
    setup.arity(3, 5);
    setup.requireTypes(InputSet::all(), kFloatTypes);
    setup.computeIn(InputSet::all(), {DataType::Float32});
    setup.acceptsStrides({kImage});
    require(groups_ >= 1 && offsetGroups_ >= 1, "group and offset_group must be positive");
  }

  void prepare(Prepare& call) override {
    const Shape& image = call.input(kImage).shape;
    const Shape& filters = call.input(kFilters).shape;
    window_ = attributes_.over(spatialDims(image), spatialDims(filters));
    require(filters[0] % groups_ == 0 && checkedMultiply(filters[1], groups_) == image[1] &&
                image[1] % offsetGroups_ == 0,
            "weights of the shape {} and the groups do not suit the input {}", filters, image);
    const int64_t samples = checkedMultiply(offsetGroups_, window_.kernel.count());
    const auto requireShape = [&](int input, const Shape& shape) {
      if (!call.hasInput(input)) return;
      require(call.input(input).shape == shape, "input {} needs the shape {}, not {}", input, shape,
              call.input(input).shape);
    };
    requireShape(kOffsets, window_.outputShape(image[0], checkedMultiply(samples, window_.rank())));
    requireShape(kBias, {filters[0]});
    requireShape(kMask, window_.outputShape(image[0], samples));
    const Shape shape = window_.outputShape(image[0], filters[0]);
    call.output(0, shape, channelsLastOrder(shape.rank()));
    const int64_t rows = std::min(window_.output.count(), kStripPixels);
    windows_ = call.scratch<float>(Shape{rows, image[1], window_.kernel.count()}.count());
    panels_ = call.scratch<float>(
        kernels::gemmScratchCount(filters.count(1, filters.rank()), filters[0] / groups_) *
        kernels::threadCount());
    call.requireChannelsLast(kImage);
  }

  void compute(Compute& call) override {
    const Shape& filters = call.input(kFilters).shape;
    const auto depth = static_cast<int>(filters.count(1, filters.rank()));
    const auto groups = static_cast<int>(groups_);
    const auto outputs = static_cast<int>(filters[0]);
    const int columns = outputs / groups;
    const int64_t pixels = window_.output.count();
    float* windows = call.scratch(windows_);
    float* output = call.out<float>(0);
    for (int image = 0; image < call.output(0).shape[0]; ++image) {
      for (int64_t first = 0; first < pixels; first += kStripPixels) {
        const auto rows = static_cast<int>(std::min(pixels - first, kStripPixels));
        kernels::parallelFor(rows, [&](int row, int) {
          sampleWindow(call, image, static_cast<int>(first) + row, windows + row * groups * depth);
        });
        for (int group = 0; group < groups; ++group) {
          const kernels::StridedMatrix weights{call.in<float>(kFilters) + group * columns * depth, 1, depth};
          const float* bias = call.hasInput(kBias) ? call.in<float>(kBias) + group * columns : nullptr;
          kernels::gemm({rows,
                         columns,
                         depth,
                         windows + group * depth,
                         groups * depth,
                         kernels::Panels::strided(weights),
                         output + group * columns,
                         outputs,
                         {.bias = bias}},
                        call.scratch(panels_));
        }
        output += rows * outputs;
      }
    }
  }

 private:
  enum Input : uint8_t { kImage, kFilters, kOffsets, kBias, kMask };
  static constexpr int64_t kStripPixels = 192;
  static constexpr int kMostCorners = 1 << (limits::kRank - 2);

  // Writes one output pixel's samples to `values`, which is [channel, tap].
  void sampleWindow(const Compute& call, int image, int pixel, float* values) const {
    const int rank = window_.rank();
    const auto taps = static_cast<int>(window_.kernel.count());
    const auto pixels = static_cast<int>(window_.output.count());
    const auto channels = static_cast<int>(call.input(kImage).shape[1]);
    const auto samples = static_cast<int>(offsetGroups_) * taps;
    const auto shared = static_cast<int>(channels / offsetGroups_);
    const float* input = call.in<float>(kImage) + image * window_.input.count() * channels;
    for (int sample = 0; sample < samples; ++sample) {
      const int plane = image * samples + sample;
      const float mask = call.hasInput(kMask) ? call.in<float>(kMask)[plane * pixels + pixel] : 1;
      const Shape centre = meetingPoint(window_, pixel, sample % taps);
      // Each axis doubles the corners, less those that lie outside the image.
      kernels::Share corners[kMostCorners];
      corners[0] = {0, mask};
      size_t count = 1;
      for (int axis = 0; axis < rank && count > 0; ++axis) {
        const float offset = call.in<float>(kOffsets)[(plane * rank + axis) * pixels + pixel];
        // Anything this far away, and NaN, lies outside the image.
        constexpr float kFar = 1e12F;
        const float whole = std::abs(offset) < kFar ? std::floor(offset) : kFar;
        const int64_t low = centre[axis] + static_cast<int64_t>(whole);
        const auto size = static_cast<int>(window_.input[axis]);
        const size_t known = std::exchange(count, 0);
        // The high side comes first, since the low one overwrites the corners so far.
        const bool hasLow = low >= 0 && low < size;
        for (const int isHigh : {1, 0}) {
          if (low + isHigh < 0 || low + isHigh >= size) continue;
          const float share = isHigh != 0 ? offset - whole : 1 - (offset - whole);
          kernels::Share* to = corners + (isHigh != 0 && hasLow ? known : 0);
          for (size_t i = 0; i < known; ++i) {
            to[i] = {corners[i].pixel * size + static_cast<int>(low + isHigh) * channels,
                     corners[i].weight * share};
          }
          count += known;
        }
      }
      const int first = sample / taps * shared;
      kernels::blendPixels(input + first, {corners, count}, shared, values + first * taps + sample % taps,
                           taps);
    }
  }

  WindowAttributes attributes_;
  int64_t groups_;
  int64_t offsetGroups_;
  Window window_;
  Scratch<float> windows_;
  Scratch<float> panels_;
};

constexpr OperatorEntry kOperators[] = {{"DeformConv", create<DeformConv>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
