#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/products/gemm.h"
#include "ops/convolution/window.h"
#include "ops/convolution/window_points.h"
#include "ops/framework/registry.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

class Col2Im : public Operator {
 public:
  explicit Col2Im(Setup& setup) : attributes_(setup.attributes()) {
    setup.arity(3, 3);
    if (!kNumberTypes.contains(setup.inputType(0)))
      unsupported("{} inputs are not supported", setup.inputType(0));
    setup.requireTypes({1, 2}, {DataType::Int64});
    setup.computeIn({0}, fused::kKernelTypes);
    setup.readsValues({1, 2});
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    window_ = attributes_.over(call.integers(1), call.integers(2));
    const int64_t taps = window_.kernel.count();
    require(shape.rank() == 3 && shape[1] % taps == 0 && shape[2] == window_.output.count(),
            "the shape {} does not hold the blocks of {} in an image of {}", shape, window_.kernel,
            window_.input);
    Shape image{shape[0], shape[1] / taps};
    image.append(window_.input);
    call.output(0, image);
  }

  void compute(Compute& call) override {
    const Tensor& image = call.output(0);
    std::memset(image.data, 0, image.bytes());
    if (image.type == DataType::Float32) return addWindows<float>(call);
    if (image.type == DataType::Float64) return addWindows<double>(call);
    addWindows<uint64_t>(call);
  }

 private:
  // For one tap, a row of windows meets the image at evenly spaced pixels of one of its rows.
  struct Run {
    int column;
    int pixel;
    int count;
  };

  // `column` is where the row starts in a plane of the input.
  Run runAt(int column) const {
    const auto windows = static_cast<int>(window_.output.count());
    const int64_t stride = window_.strides.back();
    const int64_t rowLength = window_.output.back();
    Shape point = meetingPoint(window_, column % windows, column / windows);
    const int64_t skipped = std::clamp<int64_t>(ceilDiv(-point.back(), stride), 0, rowLength);
    const int64_t end =
        std::clamp<int64_t>(ceilDiv(window_.input.back() - point.back(), stride), skipped, rowLength);
    point.back() += skipped * stride;
    const int pixel = pixelAt(point, window_.input);
    return pixel < 0 ? Run{}
                     : Run{static_cast<int>(column + skipped), pixel, static_cast<int>(end - skipped)};
  }

  template <typename T>
  void addWindows(Compute& call) const {
    // A batch of runs serves each plane in turn, so that the input is read in order.
    constexpr int kBatch = 512;
    const auto planes = static_cast<int>(call.output(0).shape.count(0, 2));
    const auto pixels = static_cast<int>(window_.input.count());
    const auto columns = static_cast<int>(window_.kernel.count() * window_.output.count());
    const int64_t stride = window_.strides.back();
    Run runs[kBatch];
    for (int column = 0; column < columns;) {
      Run* end = runs;
      for (; end != runs + kBatch && column < columns; column += static_cast<int>(window_.output.back()))
        *end++ = runAt(column);
      for (int plane = 0; plane < planes; ++plane) {
        T* image = call.out<T>(0) + plane * pixels;
        const T* input = call.in<T>(0) + plane * columns;
        for (const Run* run = runs; run != end; ++run) {
          T* to = image + run->pixel;
          const T* from = input + run->column;
          if constexpr (std::is_same_v<T, float>) {
            if (stride == 1) {
              kernels::addTo(to, from, run->count);
              continue;
            }
          }
          for (int x = 0; x < run->count; ++x) to[x * stride] += from[x];
        }
      }
    }
  }

  WindowAttributes attributes_;
  Window window_;
};

constexpr OperatorEntry kOperators[] = {{"Col2Im", create<Col2Im>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
