// Pools over a sliding window, and MaxUnpool. A channels-last input gives a channels-last output.
#include "kernels/convolution/pool.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "ops/convolution/window.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using Kind = kernels::Pool::Kind;

class Pool : public Operator {
 public:
  Pool(Setup& setup, Kind kind)
      : window_(setup.attributes()),
        countsPadding_(setup.attributes().flag("count_include_pad")),
        isColumnMajor_(setup.attributes().flag("storage_order")) {
    using enum DataType;
    setup.arity(1, 1, 1, kind == Kind::Max ? 2 : 1);
    require(!window_.kernelShape().empty(), "kernel_shape is missing");
    const TypeSet bytes = kind == Kind::Max ? TypeSet{Int8, UInt8} : TypeSet{};
    setup.requireTypes({0}, kFloatTypes | bytes);
    setup.computeIn({0}, TypeSet{Float32, Float64} | bytes);
    setup.acceptsStrides({0});
    setup.outputType(1, Int64);
    const int64_t power = setup.attributes().integer("p", 2);
    require(power > 0 && power <= INT32_MAX, "p cannot be {}", power);
    pool_.kind = kind;
    pool_.power = static_cast<int>(power);
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    Window window = window_.over(spatialDims(shape));
    const bool isPlanar = call.wants(1) || call.input(0).strides[1] != 1;
    const Shape order = isPlanar ? Shape::iota(shape.rank()) : channelsLastOrder(shape.rank());
    call.requireOrder(0, order);
    const Shape outputShape = window.outputShape(shape[0], shape[1]);
    call.output(0, outputShape, order);
    if (call.wants(1)) call.output(1, outputShape);

    pool_.images = static_cast<int>(shape.count(0, isPlanar ? 2 : 1));
    pool_.channels = static_cast<int>(isPlanar ? 1 : shape[1]);
    pool_.window = window.to3d();
    for (int axis = 0; countsPadding_ && axis < window.rank(); ++axis) {
      window.input[axis] += window.padsBegin[axis] + window.padsEnd[axis];
      window.padsBegin[axis] = 0;
    }
    pool_.counted = window.to3d();
  }

  void compute(Compute& call) override {
    if (!call.wants(1)) return kernels::pool(pool_, call.input(0), call.output(0));
    kernels::maxPoolWithIndices(pool_, isColumnMajor_, call.input(0), call.output(0), call.out<int64_t>(1));
  }

 private:
  WindowAttributes window_;
  bool countsPadding_;
  bool isColumnMajor_;
  kernels::Pool pool_;
};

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

constexpr OperatorEntry kOperators[] = {
    {"AveragePool", create<Pool, Kind::Average>},
    {"LpPool", create<Pool, Kind::Norm>},
    {"MaxPool", create<Pool, Kind::Max>},
    {"MaxUnpool", create<MaxUnpool>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
