#include <algorithm>

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Squeeze : public Operator {
 public:
  explicit Squeeze(Setup& setup) : axes_(setup, "axes", 1, 13) {
    setup.arity(1, setup.opset() >= 13 ? 2 : 1);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const Integers axes = axes_.read(call);
    const Shape& whole = call.part() != nullptr ? call.part()->wholeInput : data.shape;
    uint32_t dropped = axes.empty() ? ~0U : 0;
    for (int i = 0; i < axes.size(); ++i) {
      const int axis = normalizeAxis(axes[i], data.rank());
      require(data.shape[axis] == 1, "axis {} of the shape {} is not of size 1", axis, data.shape);
      dropped |= 1U << axis;
    }
    Shape shape;
    Strides strides;
    for (int axis = 0; axis < data.rank(); ++axis) {
      if (whole[axis] == 1 && (dropped >> axis & 1U) != 0) continue;
      shape.push(data.shape[axis]);
      strides.push(data.strides[axis]);
    }
    call.view(0, 0, shape, strides);
  }

  bool reach(Cut& cut) override {
    const Shape& shape = cut.input(0).shape;
    const Integers axes = axes_.read(cut);
    const Shape named = distinctAxes(axes, shape.rank());
    for (int axis = 0, kept = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1 && std::ranges::contains(named, axis)) continue;
      if (kept++ == cut.axis) return cut.sameRows(0, axis);
    }
    return false;
  }

 private:
  ListArgument axes_;
};

class Unsqueeze : public Operator {
 public:
  explicit Unsqueeze(Setup& setup) : axes_(setup, "axes", 1, 13) {
    setup.arity(1, setup.opset() >= 13 ? 2 : 1);
    require(axes_.isGiven(), "its axes are missing");
    setup.acceptsStrides({0});
    setup.acceptsEncoded({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const Integers axes = axes_.read(call);
    Shape shape = Shape::filled(int64_t{data.rank()} + axes.size(), 0);
    for (int i = 0; i < axes.size(); ++i) {
      int64_t& dim = shape[normalizeAxis(axes[i], shape.rank())];
      require(dim == 0, "axis {} is repeated", axes[i]);
      dim = 1;
    }
    Strides strides = shape;
    for (int axis = 0, from = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      shape[axis] = data.shape[from];
      strides[axis] = data.strides[from++];
    }
    call.view(0, 0, shape, strides);
  }

  bool reach(Cut& cut) override {
    const Shape added = distinctAxes(axes_.read(cut), cut.outputShape().rank());
    const auto before = std::ranges::count_if(added, [&](int64_t axis) { return axis < cut.axis; });
    return !std::ranges::contains(added, cut.axis) && cut.sameRows(0, cut.axis - static_cast<int>(before));
  }

 private:
  ListArgument axes_;
};

constexpr OperatorEntry kOperators[] = {
    {"Squeeze", create<Squeeze>},
    {"Unsqueeze", create<Unsqueeze>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
