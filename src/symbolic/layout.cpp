#include "symbolic/layout.h"

#include <algorithm>

namespace plateau {

Layout Layout::of(const Shape& shape, const Strides& strides) {
  Layout layout;
  for (const int64_t axis : Tensor{DataType::Undefined, shape, strides}.memoryOrder()) {
    const int index = static_cast<int>(axis);
    if (shape[index] <= 1) continue;
    if (strides[index] == 0) {
      layout.repeats |= 1U << index;
    } else {
      layout.order.push(axis);
    }
  }
  int64_t denseStride = 1;
  for (int position = layout.order.rank() - 1; position >= 0; --position) {
    const int axis = static_cast<int>(layout.order[position]);
    if (strides[axis] != denseStride) layout.gaps |= 1U << axis;
    denseStride = strides[axis] * shape[axis];
  }
  return layout;
}

Layout Layout::unknown(int rank) {
  Layout layout{.gaps = UINT16_MAX, .certainty = Certainty::Unknown};
  for (int axis = rank - 1; axis >= 0; --axis) layout.order.push(axis);
  return layout;
}

bool Layout::isContiguous() const { return isDense() && std::ranges::is_sorted(order); }

Strides Layout::stridesFor(const Shape& shape) const {
  Strides strides = Shape::filled(shape.rank(), -1);
  int64_t stride = 1;
  const auto place = [&](int axis) {
    if ((gaps >> axis & 1) != 0) stride *= 2;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  };
  for (int position = order.rank() - 1; position >= 0; --position) place(static_cast<int>(order[position]));
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if ((repeats >> axis & 1) != 0) strides[axis] = 0;
    if (strides[axis] < 0 && shape[axis] > 1) place(axis);
  }
  // An axis of size 1 gets the stride that it would have in a dense tensor.
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (strides[axis] < 0) strides[axis] = axis + 1 < shape.rank() ? strides[axis + 1] * shape[axis + 1] : 1;
  }
  return strides;
}

void Layout::include(const Tensor& other) {
  if (certainty == Certainty::Unknown || other.count() == 0) return;
  const Layout actual = of(other);
  const Layout expected = of(other.shape, stridesFor(other.shape));
  if (actual.order != expected.order || actual.repeats != expected.repeats ||
      !std::ranges::all_of(actual.order, [&](int64_t axis) { return std::ranges::contains(order, axis); })) {
    *this = unknown(other.rank());
  } else if (actual.gaps != expected.gaps) {
    gaps |= actual.gaps & ~expected.gaps;
    doubt(Certainty::GapsMayClose);
  }
}

void Layout::doubt(Certainty atBest) { certainty = std::max(certainty, atBest); }

}  // namespace plateau
