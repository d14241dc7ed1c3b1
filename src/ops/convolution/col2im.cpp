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
  template <typename T>
  void addWindows(Compute& call) const {
    const auto planes = static_cast<int>(call.output(0).shape.count(0, 2));
    const auto pixels = static_cast<int>(window_.input.count());
    const auto taps = static_cast<int>(window_.kernel.count());
    const auto windows = static_cast<int>(window_.output.count());
    const T* columns = call.in<T>(0);
    T* image = call.out<T>(0);
    // A row of windows at a time: for one tap, they meet the image at evenly spaced pixels of one of its
    // rows.
    const int64_t width = window_.input.back();
    const int64_t stride = window_.strides.back();
    const auto rowLength = static_cast<int>(window_.output.back());
    for (int i = 0; i < taps * windows; i += rowLength) {
      Shape point = meetingPoint(window_, i % windows, i / windows);
      const int64_t skipped = std::max<int64_t>(ceilDiv(-point.back(), stride), 0);
      const auto count =
          static_cast<int>(std::min<int64_t>(ceilDiv(width - point.back(), stride), rowLength) -
                           std::min<int64_t>(skipped, rowLength));
      point.back() += skipped * stride;
      const int pixel = pixelAt(point, window_.input);
      for (int plane = 0; pixel >= 0 && count > 0 && plane < planes; ++plane) {
        T* to = image + plane * pixels + pixel;
        const T* from = columns + plane * taps * windows + i + skipped;
        if constexpr (std::is_same_v<T, float>) {
          if (stride == 1) {
            kernels::addTo(to, from, count);
            continue;
          }
        }
        for (int x = 0; x < count; ++x) to[x * stride] += from[x];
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
