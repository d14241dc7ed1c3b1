#include "runtime/parts/trace.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace plateau {

const Trace::Link* Trace::Way::linkOf(size_t input) const {
  const auto link = std::ranges::find(links, static_cast<int>(input), &Link::input);
  return link != links.end() ? &*link : nullptr;
}

void Trace::findDimensions() {
  int axes = 0;
  for (Value& value : values) value.firstAxis = std::exchange(axes, axes + value.shape.rank());
  dimensions.resize(axes);
  heaviestBytes.resize(axes);
  std::iota(dimensions.begin(), dimensions.end(), 0);
  const auto rootOf = [&](int axis) {
    while (dimensions[axis] != axis) axis = dimensions[axis] = dimensions[dimensions[axis]];
    return axis;
  };
  for (const Step& step : steps) {
    for (const Way& way : step.ways) {
      const int root = rootOf(values[step.outputs[0]].firstAxis + way.axis);
      const auto join = [&](int value, int axis) {
        if (value != kNone) dimensions[rootOf(values[value].firstAxis + axis)] = root;
      };
      for (const int output : step.outputs) join(output, way.axis);
      for (const Link& link : way.links) join(step.inputs[link.input], link.reach.axis);
    }
  }
  for (const Value& value : values) {
    for (int axis = value.firstAxis; axis < value.firstAxis + value.shape.rank(); ++axis) {
      uint64_t& heaviest = heaviestBytes[dimensions[axis] = rootOf(axis)];
      heaviest = std::max(heaviest, value.bytes());
    }
  }
}

uint64_t Trace::tableBytes() const {
  // Generous for the allocator's headers, and for what a planner adds to each step and value.
  constexpr uint64_t kPerList = 32;
  constexpr uint64_t kPerEntry = 256;
  constexpr uint64_t kLeastBytes = uint64_t{32} * 1024;
  uint64_t bytes =
      kLeastBytes + values.capacity() * (sizeof(Value) + kPerEntry) + steps.capacity() * sizeof(Step);
  for (const Step& step : steps) {
    bytes += kPerEntry + kPerList * (step.inputs.size() + step.outputs.size());
    for (const Way& way : step.ways) bytes += 2 * sizeof way + kPerList + way.links.capacity() * sizeof(Link);
  }
  return bytes;
}

}  // namespace plateau
