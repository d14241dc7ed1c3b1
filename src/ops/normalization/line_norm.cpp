#include "ops/normalization/line_norm.h"

namespace plateau {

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

void LineNorm::compute(Compute& call) {
  const int count = split_.outer * split_.inner;
  float* means = call.scratch(scratch_);
  const Lines lines{count, means, means + count, means + count + count};
  kernels::measureLines(call.in<float>(0), split_, {lines.means, lines.factors});
  choose(call, lines);
  kernels::rescaleLines(call.in<float>(0), call.out<float>(0), split_, means, lines.factors, lines.shifts);
}

LineNorm::LineNorm(Setup& setup, int inputs) {
  setup.arity(inputs, inputs);
  setup.requireTypes({0}, kFloatTypes);
  setup.computeIn(InputSet::all(), {DataType::Float32});
  setup.acceptsStrides({0});
}

void LineNorm::prepareLines(Prepare& call, const kernels::AxisSplit& split) {
  split_ = split;
  scratch_ = call.scratch<float>(int64_t{3} * split.outer * split.inner);
  call.allowInPlace(0, {0});
}

}  // namespace plateau
