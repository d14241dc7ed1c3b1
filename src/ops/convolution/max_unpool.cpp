#include <cstring>

#include "ops/convolution/window.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The indices count positions in the output, whose shape is output_shape or else follows from the attributes.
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
    const Shape asked = call.hasInput(2) ? call.integers(2) : window.outputShape(shape[0], shape[1]);
    require(asked.rank() == shape.rank(), "output_shape {} does not suit the shape {}", asked, shape);
    require(asked.count() > 0 || shape.count() == 0, "the output shape {} cannot hold {}", asked, shape);
    call.output(0, asked);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    const Tensor& output = call.output(0);
    const int size = elementSize(input.type);
    const int64_t positions = output.count();
    const int64_t* indices = call.in<int64_t>(1);
    std::memset(output.data, 0, output.bytes());
    for (int64_t i = 0, count = input.count(); i < count; ++i) {
      const int64_t index = indices[i];
      require(index >= 0 && index < positions, "index {} is outside the shape {}", index, output.shape);
      copySlice(input.data + i * size, output.data + index * size, size);
    }
  }

 private:
  WindowAttributes window_;
};

constexpr OperatorEntry kOperators[] = {{"MaxUnpool", create<MaxUnpool>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
