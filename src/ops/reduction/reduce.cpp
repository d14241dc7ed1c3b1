// Operators that work along axes: reductions, global pools, positions of extremes and running totals.
#include "kernels/reduction/reduce.h"

#include <algorithm>

#include "ops/framework/registry.h"

namespace plateau {
namespace {

using kernels::AxisSplit;
using kernels::Reduction;

constexpr TypeSet kKernelTypes{DataType::Float32, DataType::Float64, DataType::Int64, DataType::UInt64};

// Max and Min do not widen these, since the extreme of nothing is a limit of the type.
constexpr TypeSet kExactTypes = kIntegerTypes | TypeSet{DataType::Bool};

// A bit for each axis.
using AxisSet = uint32_t;

bool holds(AxisSet axes, int64_t axis) { return ((axes >> axis) & 1U) != 0; }
AxisSet axesFrom(int first, int rank) { return (1U << rank) - (1U << first); }
AxisSet oneAxis(int64_t axis, int rank) { return 1U << normalizeAxis(axis, rank); }

// Sees input 0 as [outer, length, inner], with some axes as the middle one, in the order that it lies in.
class AxisOperator : public Operator {
 protected:
  explicit AxisOperator(Setup& setup, TypeSet types = kNumberTypes, TypeSet kernelTypes = kKernelTypes) {
    setup.requireTypes({0}, types);
    setup.computeIn({0}, kernelTypes);
    setup.acceptsStrides({0});
  }

  // Sets split_ and returns the input's memory order. The input is copied only if it has gaps, or if
  // other axes lie between these.
  Shape arrange(Prepare& call, AxisSet axes) {
    const Tensor& input = call.input(0);
    Shape order = input.memoryOrder();
    if (!splitInOrder(input.shape, order, axes)) {
      Shape grouped;
      for (const bool chosen : {false, true}) {
        for (const int64_t axis : order) {
          if (holds(axes, axis) == chosen) grouped.push(axis);
        }
      }
      order = grouped;
      splitInOrder(input.shape, order, axes);
    }
    call.requireOrder(0, order);
    return order;
  }

  void prepareReduction(Prepare& call, AxisSet axes, bool keepsAxes) {
    const Shape inputOrder = arrange(call, axes);
    const Shape& inputShape = call.input(0).shape;
    Shape shape;
    Shape newAxis;
    for (int axis = 0; axis < inputShape.rank(); ++axis) {
      newAxis.push(shape.rank());
      if (keepsAxes || !holds(axes, axis)) shape.push(holds(axes, axis) ? 1 : inputShape[axis]);
    }
    Shape order;
    for (const int64_t axis : inputOrder) {
      if (keepsAxes || !holds(axes, axis)) order.push(newAxis[static_cast<int>(axis)]);
    }
    call.output(0, shape, order);
  }

  AxisSplit split_;

 private:
  bool splitInOrder(const Shape& shape, const Shape& order, AxisSet axes) {
    split_ = {};
    int* part = &split_.outer;
    for (const int64_t axis : order) {
      const auto size = static_cast<int>(shape[static_cast<int>(axis)]);
      if (size == 1) continue;
      if (holds(axes, axis)) {
        if (part == &split_.inner) return false;
        part = &split_.length;
      } else if (part == &split_.length) {
        part = &split_.inner;
      }
      *part *= size;
    }
    // With nothing to reduce, vectors can run across the results.
    if (part == &split_.outer) std::swap(split_.outer, split_.inner);
    return true;
  }
};

class Reduce : public AxisOperator {
 public:
  Reduce(Setup& setup, Reduction reduction)
      : AxisOperator(setup, isExtreme(reduction) ? kNumberTypes | kExactTypes : kNumberTypes,
                     isExtreme(reduction) ? kKernelTypes | kExactTypes : kKernelTypes),
        reduction_(reduction),
        keepsAxes_(setup.attributes().flag("keepdims", true)),
        noAxesMeansNone_(setup.attributes().flag("noop_with_empty_axes")),
        axes_(setup.attributes().integers("axes")) {
    setup.arity(1, setup.opset() >= (reduction == Reduction::Sum ? 13 : 18) ? 2 : 1);
    setup.requireTypes({1}, {DataType::Int64});
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    const int rank = call.input(0).rank();
    AxisSet axes = 0;
    for (const int64_t axis : call.hasInput(1) ? call.integers(1) : axes_) axes |= oneAxis(axis, rank);
    prepareReduction(call, axes == 0 && !noAxesMeansNone_ ? axesFrom(0, rank) : axes, keepsAxes_);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    kernels::reduce(reduction_, output.type, call.input(0).data, output.data, split_, 0);
  }

 private:
  static bool isExtreme(Reduction reduction) {
    return reduction == Reduction::Max || reduction == Reduction::Min;
  }

  Reduction reduction_;
  bool keepsAxes_;
  bool noAxesMeansNone_;
  Shape axes_;
};

class GlobalPool : public AxisOperator {
 public:
  GlobalPool(Setup& setup, Reduction reduction) : AxisOperator(setup, kFloatTypes), reduction_(reduction) {
    setup.arity(1, 1);
    if (reduction != Reduction::Lp) return;
    p_ = setup.attributes().integer("p", 2);
    require(p_ > 0, "p must be positive, not {}", p_);
    if (p_ <= 2) reduction_ = p_ == 1 ? Reduction::L1 : Reduction::L2;
  }

  void prepare(Prepare& call) override {
    const Tensor& input = call.input(0);
    require(input.rank() >= 2, "the input needs a batch and channels, but has the shape {}", input.shape);
    prepareReduction(call, axesFrom(2, input.rank()), true);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::reduce(reduction_, input.type, input.data, call.output(0).data, split_, static_cast<double>(p_));
  }

 private:
  Reduction reduction_;
  int64_t p_ = 0;
};

class ArgExtreme : public AxisOperator {
 public:
  ArgExtreme(Setup& setup, bool largest)
      : AxisOperator(setup),
        axis_(setup.attributes().integer("axis", 0)),
        largest_(largest),
        last_(setup.attributes().flag("select_last_index")),
        keepsAxis_(setup.attributes().flag("keepdims", true)) {
    setup.arity(1, 1);
    setup.outputType(0, DataType::Int64);
  }

  void prepare(Prepare& call) override {
    prepareReduction(call, oneAxis(axis_, call.input(0).rank()), keepsAxis_);
    require(split_.length > 0 || split_.outer == 0 || split_.inner == 0, "axis {} is empty", axis_);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::findExtremes(input.type, input.data, call.out<int64_t>(0), split_, largest_, last_);
  }

 private:
  int64_t axis_;
  bool largest_;
  bool last_;
  bool keepsAxis_;
};

class Hardmax : public AxisOperator {
 public:
  explicit Hardmax(Setup& setup)
      : AxisOperator(setup, kFloatTypes),
        flattens_(setup.opset() < 13),
        axis_(setup.attributes().integer("axis", flattens_ ? 1 : -1)) {
    setup.arity(1, 1);
  }

  void prepare(Prepare& call) override {
    // Among equals the first in ONNX's order wins, and over several axes that must be memory's too.
    if (flattens_) call.requireContiguous(0);
    const int rank = call.input(0).rank();
    const Shape order =
        arrange(call, flattens_ ? axesFrom(normalizeAxis(axis_, rank), rank) : oneAxis(axis_, rank));
    call.output(0, call.input(0).shape, order);
    winners_ = call.scratch<int64_t>(split_.outer * split_.inner);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    int64_t* winners = call.scratch(winners_);
    kernels::findExtremes(output.type, call.input(0).data, winners, split_, true, false);
    std::fill_n(output.data, output.bytes(), std::byte{0});
    for (int line = 0; line < split_.outer * split_.inner; ++line) {
      const int64_t at =
          (line / split_.inner * split_.length + winners[line]) * split_.inner + line % split_.inner;
      if (output.type == DataType::Float32) {
        output.as<float>()[at] = 1;
      } else {
        output.as<double>()[at] = 1;
      }
    }
  }

 private:
  bool flattens_;
  int64_t axis_;
  Scratch<int64_t> winners_;
};

class Cumulative : public AxisOperator {
 public:
  Cumulative(Setup& setup, bool multiplies)
      : AxisOperator(setup),
        accumulation_{multiplies, setup.attributes().flag("exclusive"), setup.attributes().flag("reverse")} {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    const Shape order = arrange(call, oneAxis(call.integer(1), call.input(0).rank()));
    call.output(0, call.input(0).shape, order);
    call.allowInPlace(0, {0});
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    kernels::accumulate(accumulation_, input.type, input.data, call.output(0).data, split_);
  }

 private:
  kernels::Accumulation accumulation_;
};

constexpr OperatorEntry kOperators[] = {
    {"ArgMax", create<ArgExtreme, true>},
    {"ArgMin", create<ArgExtreme, false>},
    {"CumProd", create<Cumulative, true>},
    {"CumSum", create<Cumulative, false>},
    {"GlobalAveragePool", create<GlobalPool, Reduction::Mean>},
    {"GlobalLpPool", create<GlobalPool, Reduction::Lp>},
    {"GlobalMaxPool", create<GlobalPool, Reduction::Max>},
    {"Hardmax", create<Hardmax>},
    {"ReduceL1", create<Reduce, Reduction::L1>},
    {"ReduceL2", create<Reduce, Reduction::L2>},
    {"ReduceLogSum", create<Reduce, Reduction::LogSum>},
    {"ReduceLogSumExp", create<Reduce, Reduction::LogSumExp>},
    {"ReduceMax", create<Reduce, Reduction::Max>},
    {"ReduceMean", create<Reduce, Reduction::Mean>},
    {"ReduceMin", create<Reduce, Reduction::Min>},
    {"ReduceProd", create<Reduce, Reduction::Prod>},
    {"ReduceSum", create<Reduce, Reduction::Sum>},
    {"ReduceSumSquare", create<Reduce, Reduction::SumSquare>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
