// Normalisation over channels, groups of them and chosen axes. Layer norms are in layer_norm.cpp.
#include "kernels/normalization/normalization.h"

#include <algorithm>
#include <cmath>

#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

// Lays input 0 and a like output out with `axes` innermost, so that each line over them is a row.
kernels::AxisSplit prepareRows(Prepare& call, const Shape& axes) {
  const Shape shape = call.input(0).shape;
  const int rank = shape.rank();
  unsigned isInner = 0;
  for (const int64_t axis : axes) isInner |= 1U << normalizeAxis(axis, rank);
  Shape order;
  Shape innerOrder;
  for (const int64_t axis : call.input(0).memoryOrder()) {
    ((isInner >> axis & 1U) != 0 ? innerOrder : order).push(axis);
  }
  const int outerAxes = order.rank();
  order.append(innerOrder);
  call.requireOrder(0, order);
  call.output(0, shape, order);
  const Shape stored = shape.permuted(order);
  return {static_cast<int>(stored.count(0, outerAxes)), static_cast<int>(stored.count(outerAxes, rank))};
}

// Measures every line, lets the operator choose each one's mean, factor and shift, and applies them.
class LineNorm : public Operator {
 public:
  void compute(Compute& call) final {
    const int count = split_.outer * split_.inner;
    float* means = call.scratch(scratch_);
    const Lines lines{count, means, means + count, means + count + count};
    kernels::measureLines(call.in<float>(0), split_, {lines.means, lines.factors});
    choose(call, lines);
    kernels::rescaleLines(call.in<float>(0), call.out<float>(0), split_, means, lines.factors, lines.shifts);
  }

 protected:
  struct Lines {
    int count;
    float* means;
    float* factors;  // They hold the variances at first.
    float* shifts;
  };

  LineNorm(Setup& setup, int inputs) {
    setup.arity(inputs, inputs);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn(InputSet::all(), {DataType::Float32});
    setup.acceptsStrides({0});
  }
  void prepareLines(Prepare& call, const kernels::AxisSplit& split) {
    split_ = split;
    scratch_ = call.scratch<float>(int64_t{3} * split.outer * split.inner);
    call.allowInPlace(0, {0});
  }
  virtual void choose(const Compute& call, const Lines& lines) const = 0;

 private:
  kernels::AxisSplit split_;
  Scratch<float> scratch_;
};

// An instance norm is a group norm with one channel in each group.
class GroupNorm : public LineNorm {
 public:
  GroupNorm(Setup& setup, bool hasGroups)
      : LineNorm(setup, 3),
        groups_(hasGroups ? countAttribute(setup, "num_groups", 0, 1) : 0),
        scalesGroups_(hasGroups && setup.opset() < 21),
        epsilon_(setup.attributes().real("epsilon", 1e-5F)) {}

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const int rank = shape.rank();
    require(rank >= 2, "the input must have a batch and channels, but has the shape {}", shape);
    const auto samples = static_cast<int>(shape[0]);
    const auto channels = static_cast<int>(shape[1]);
    require(groups_ == 0 || channels % groups_ == 0, "{} channels do not make {} groups", channels, groups_);
    requireShape(call, 1, {scalesGroups_ ? groups_ : channels}, "scale");
    requireShape(call, 2, {scalesGroups_ ? groups_ : channels}, "bias");

    const bool isPlanar = call.input(0).isContiguous();
    const Shape order = isPlanar ? Shape::iota(rank) : channelsLastOrder(rank);
    call.requireOrder(0, order);
    call.output(0, shape, order);
    const auto pixels = static_cast<int>(shape.count(2, rank));
    prepareLines(call, {isPlanar ? samples * channels : samples, pixels, isPlanar ? 1 : channels});
  }

 private:
  void choose(const Compute& call, const Lines& lines) const override {
    const auto channels = static_cast<int>(call.input(0).shape[1]);
    const int size = groups_ == 0 ? 1 : channels / groups_;
    for (int first = 0; first < lines.count; first += size) {
      double mean = 0;
      for (int line = first; line < first + size; ++line) mean += lines.means[line];
      mean /= size;
      double variance = 0;
      for (int line = first; line < first + size; ++line) {
        variance += lines.factors[line] + (lines.means[line] - mean) * (lines.means[line] - mean);
      }
      const double factor = 1 / std::sqrt(variance / size + epsilon_);
      for (int line = first; line < first + size; ++line) {
        const int parameter = line % channels / (scalesGroups_ ? size : 1);
        lines.means[line] = static_cast<float>(mean);
        lines.factors[line] = static_cast<float>(factor * call.in<float>(1)[parameter]);
        lines.shifts[line] = call.in<float>(2)[parameter];
      }
    }
  }

  int groups_;
  // Before opset 21 the scale and the bias have one number for each group, not for each channel.
  bool scalesGroups_;
  float epsilon_;
};

class MeanVarianceNorm : public LineNorm {
 public:
  explicit MeanVarianceNorm(Setup& setup) : LineNorm(setup, 1), axes_(setup.attributes().integers("axes")) {
    if (!setup.attributes().has("axes")) axes_ = {0, 2, 3};
  }

  void prepare(Prepare& call) override {
    prepareLines(call, prepareRows(call, axes_.empty() ? Shape::iota(call.input(0).rank()) : axes_));
  }

 private:
  void choose(const Compute& /*call*/, const Lines& lines) const override {
    for (int line = 0; line < lines.count; ++line) {
      lines.factors[line] = 1 / (std::sqrt(lines.factors[line]) + 1e-9F);
      lines.shifts[line] = 0;
    }
  }

  Shape axes_;
};

class LpNorm : public Operator {
 public:
  explicit LpNorm(Setup& setup)
      : axis_(setup.attributes().integer("axis", -1)), order_(countAttribute(setup, "p", 2, 1)) {
    setup.arity(1, 1);
    require(order_ <= 2, "p must be 1 or 2, not {}", order_);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    split_ = prepareRows(call, {axis_});
    call.allowInPlace(0, {0});
  }

  void compute(Compute& call) override {
    if (call.input(0).type == DataType::Float32) {
      kernels::lpNormalize(call.in<float>(0), call.out<float>(0), split_.outer, split_.length, order_);
    } else {
      kernels::lpNormalize(call.in<double>(0), call.out<double>(0), split_.outer, split_.length, order_);
    }
  }

 private:
  int64_t axis_;
  int order_;
  kernels::AxisSplit split_;
};

class LocalResponseNorm : public Operator {
 public:
  explicit LocalResponseNorm(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0}, {DataType::Float32});
    setup.acceptsStrides({0});
    const Attributes& attributes = setup.attributes();
    const int size = countAttribute(setup, "size", 0, 1);
    response_ = {.before = (size - 1) / 2,
                 .after = size / 2,
                 .bias = attributes.real("bias", 1),
                 .factor = attributes.real("alpha", 1e-4F) / static_cast<float>(size),
                 .exponent = attributes.real("beta", 0.75F)};
  }

  void prepare(Prepare& call) override { split_ = prepareRows(call, {1}); }

  void compute(Compute& call) override {
    kernels::localResponseNorm(call.in<float>(0), call.out<float>(0), split_.outer, split_.length, response_);
  }

 private:
  kernels::LocalResponse response_;
  kernels::AxisSplit split_;
};

constexpr OperatorEntry kOperators[] = {
    {"InstanceNormalization", create<GroupNorm, false>},
    {"GroupNormalization", create<GroupNorm, true>},
    {"MeanVarianceNormalization", create<MeanVarianceNorm>},
    {"LpNormalization", create<LpNorm>},
    {"LRN", create<LocalResponseNorm>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
