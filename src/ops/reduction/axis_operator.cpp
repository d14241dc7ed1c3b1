#include "ops/reduction/axis_operator.h"

#include <utility>

#include "ops/framework/reach.h"

namespace plateau {

AxisOperator::AxisOperator(Setup& setup, TypeSet types, TypeSet kernelTypes) {
  setup.requireTypes({0}, types);
  setup.computeIn({0}, kernelTypes);
  setup.acceptsStrides({0});
}

Shape AxisOperator::arrange(Prepare& call, AxisSet axes) {
  const Tensor& input = call.input(0);
  Shape order = input.memoryOrder();
  if (!splitInOrder(input.shape, order, axes)) {
    Shape grouped;
    for (const bool chosen : {false, true}) {
      for (const int64_t axis : order) {
        if (hasAxis(axes, axis) == chosen) grouped.push(axis);
      }
    }
    order = grouped;
    splitInOrder(input.shape, order, axes);
  }
  call.requireOrder(0, order);
  return order;
}

void AxisOperator::prepareReduction(Prepare& call, AxisSet axes, bool keepsAxes) {
  const Shape inputOrder = arrange(call, axes);
  const Shape& inputShape = call.input(0).shape;
  Shape shape;
  Shape newAxis;
  for (int axis = 0; axis < inputShape.rank(); ++axis) {
    newAxis.push(shape.rank());
    if (keepsAxes || !hasAxis(axes, axis)) shape.push(hasAxis(axes, axis) ? 1 : inputShape[axis]);
  }
  Shape order;
  for (const int64_t axis : inputOrder) {
    if (keepsAxes || !hasAxis(axes, axis)) order.push(newAxis[static_cast<int>(axis)]);
  }
  call.output(0, shape, order);
}

bool AxisOperator::reachAcross(Cut& cut, AxisSet axes, bool keepsAxes) {
  for (int axis = 0, kept = 0; axis < cut.input(0).rank(); ++axis) {
    if (!keepsAxes && hasAxis(axes, axis)) continue;
    if (kept++ == cut.axis) return !hasAxis(axes, axis) && cut.sameRows(0, axis);
  }
  return false;
}

bool AxisOperator::splitInOrder(const Shape& shape, const Shape& order, AxisSet axes) {
  split_ = {};
  int* part = &split_.outer;
  for (const int64_t axis : order) {
    const auto size = static_cast<int>(shape[static_cast<int>(axis)]);
    if (size == 1) continue;
    if (hasAxis(axes, axis)) {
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

}  // namespace plateau
