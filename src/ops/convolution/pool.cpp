// Pools over a sliding window. A channels-last input gives a channels-last output.

#include "kernels/convolution/pool.h"
#include "ops/convolution/window.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using Kind = kernels::Pool::Kind;

class Pool : public Operator {
 public:
  Pool(Setup& setup, Kind kind)
      : window_(setup.attributes()),
        countsPadding_(kind == Kind::Average && setup.attributes().flag("count_include_pad")),
        isColumnMajor_(kind == Kind::Max && setup.attributes().flag("storage_order")) {
    using enum DataType;
    setup.arity(1, 1, 1, kind == Kind::Max ? 2 : 1);
    require(!window_.kernelShape().empty(), "kernel_shape is missing");
    const TypeSet bytes = kind == Kind::Max ? kByteTypes : TypeSet{};
    setup.requireTypes({0}, kFloatTypes | bytes);
    setup.computeIn({0}, TypeSet{Float32, Float64} | bytes);
    setup.acceptsStrides({0});
    setup.outputType(1, Int64);
    const int64_t power = kind == Kind::Norm ? setup.attributes().integer("p", 2) : 2;
    require(power > 0 && power <= INT32_MAX, "p cannot be {}", power);
    pool_.kind = kind;
    pool_.power = static_cast<int>(power);
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    Window window = window_.poolOver(wholeSpatialDims(call));
    window.narrow(call, false);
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

  // Indices count from the start of the whole input.
  bool reach(Cut& cut) override {
    return !cut.wants(1) && window_.reach(cut, window_.poolOver(spatialDims(cut.input(0).shape)), false);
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

constexpr OperatorEntry kOperators[] = {
    {"AveragePool", create<Pool, Kind::Average>},
    {"LpPool", create<Pool, Kind::Norm>},
    {"MaxPool", create<Pool, Kind::Max>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
