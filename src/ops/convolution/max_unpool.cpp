#include <algorithm>
#include <cstring>
#include <functional>

#include "ops/convolution/window.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// The indices count positions in the shape that the attributes imply. output_shape adds zeros around it.
class MaxUnpool : public Operator {
 public:
  explicit MaxUnpool(Setup& setup) : window_(setup.attributes()) {
    setup.arity(2, 3);
    require(!window_.kernelShape().empty(), "kernel_shape is missing");
    setup.requireTypes({0}, kFloatTypes);
    setup.requireTypes({1, 2}, {DataType::Int64});
    setup.readsValues({2});
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(call.input(1).shape == shape, "the indices have the shape {}, not {}", call.input(1).shape,
            shape);
    const Window window = window_.transposedOver(spatialDims(shape), window_.kernelShape());
    implied_ = window.outputShape(shape[0], shape[1]);
    implied_.count();
    const Shape asked = call.hasInput(2) ? call.integers(2) : implied_;
    require(std::ranges::equal(asked, implied_, std::greater_equal()), "output_shape {} cannot hold {}",
            asked, implied_);
    call.output(0, asked);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    const Tensor& output = call.output(0);
    const int size = elementSize(input.type);
    const int64_t positions = implied_.count();
    const int64_t* indices = call.in<int64_t>(1);
    std::memset(output.data, 0, output.bytes());
    for (int64_t i = 0, count = input.count(); i < count; ++i) {
      int64_t rest = indices[i];
      require(rest >= 0 && rest < positions, "index {} is outside the shape {}", rest, implied_);
      int64_t offset = 0;
      for (int axis = output.rank() - 1; axis >= 0; rest /= implied_[axis--]) {
        offset += rest % implied_[axis] * output.strides[axis];
      }
      std::memcpy(output.data + offset * size, input.data + i * size, size);
    }
  }

 private:
  WindowAttributes window_;
  Shape implied_;
};

constexpr OperatorEntry kOperators[] = {{"MaxUnpool", create<MaxUnpool>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
