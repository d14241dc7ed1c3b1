// Operators that cut tensors apart, as views, and join them.
#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

void reverseInPlace(const Tensor& contiguous, int axis) {
  const AxisLayout layout(contiguous, axis);
  const size_t runBytes = layout.size * layout.sliceBytes;
  for (size_t run = 0; run < layout.outer; ++run) {
    std::byte* low = contiguous.data + run * runBytes;
    std::byte* high = low + runBytes - layout.sliceBytes;
    for (; low < high; low += layout.sliceBytes, high -= layout.sliceBytes) {
      std::byte held[256];
      for (size_t at = 0; at < layout.sliceBytes; at += sizeof held) {
        const size_t bytes = std::min(sizeof held, layout.sliceBytes - at);
        copySlice(low + at, held, bytes);
        copySlice(high + at, low + at, bytes);
        copySlice(held, high + at, bytes);
      }
    }
  }
}

// The elements that a slice takes from one axis, in ascending order.
struct Selection {
  int64_t first = 0;
  int64_t count = 0;
  int64_t spacing = 1;
};

Selection select(int64_t dim, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step cannot be 0");
  if (dim == 0) return {};
  if (start < 0) start += dim;
  if (end < 0) end += dim;
  const int64_t spacing = std::abs(std::clamp(step, -dim, dim));
  const int64_t last = step > 0 ? dim : dim - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  if (distance <= 0) return {};
  const int64_t count = ceilDiv(distance, spacing);
  return {step > 0 ? start : start - (count - 1) * spacing, count, count > 1 ? spacing : 1};
}

class Slice : public Operator {
 public:
  explicit Slice(Setup& setup)
      : starts_(setup, "starts", 1, 10),
        ends_(setup, "ends", 2, 10),
        axes_(setup, "axes", 3, 10),
        steps_(setup, "steps", 4, 10) {
    setup.arity(1, setup.opset() >= 10 ? 5 : 1);
    require(starts_.isGiven() && ends_.isGiven(), "its starts or ends are missing");
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const Integers starts = starts_.read(call);
    const Integers ends = ends_.read(call);
    const Integers axes = axes_.read(call);
    const Integers steps = steps_.read(call);
    require(ends.size() == starts.size() && (axes.empty() || axes.size() == starts.size()) &&
                (steps.empty() || steps.size() == starts.size()),
            "its starts, ends, axes and steps differ in length");
    shape_ = data.shape;
    strides_ = data.strides;
    offset_ = 0;
    reversedAxes_ = 0;
    uint32_t seen = 0;
    for (int i = 0; i < starts.size(); ++i) {
      const int axis = normalizeAxis(axes.empty() ? i : axes[i], data.rank());
      require((seen >> axis & 1U) == 0, "axis {} is repeated", axis);
      seen |= 1U << axis;
      const int64_t step = steps.empty() ? 1 : steps[i];
      const Selection taken = select(shape_[axis], starts[i], ends[i], step);
      offset_ += taken.first * strides_[axis];
      shape_[axis] = taken.count;
      strides_[axis] *= taken.spacing;
      if (step < 0 && taken.count > 1) reversedAxes_ |= 1U << axis;
    }
    // Strides are never negative, so a reversal is a copy.
    if (reversedAxes_ != 0) return call.output(0, shape_);
    call.view(0, 0, shape_, strides_, offset_);
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(0);
    const Tensor& out = call.output(0);
    kernels::copy({data.type, shape_, strides_, data.data + offset_ * elementSize(data.type)}, out);
    for (int axis = 0; axis < out.rank(); ++axis) {
      if ((reversedAxes_ >> axis & 1U) != 0) reverseInPlace(out, axis);
    }
  }

 private:
  ListArgument starts_;
  ListArgument ends_;
  ListArgument axes_;
  ListArgument steps_;
  Shape shape_;
  Strides strides_;
  int64_t offset_ = 0;
  uint32_t reversedAxes_ = 0;
};

class Split : public Operator {
 public:
  explicit Split(Setup& setup)
      : sizes_(setup, "split", 1, 13),
        axis_(setup.attributes().integer("axis", 0)),
        allowsRemainder_(setup.opset() >= 18) {
    setup.arity(1, setup.opset() >= 13 ? 2 : 1, 1, Setup::kAny);
    require(setup.attributes().integer("num_outputs", setup.outputCount()) == setup.outputCount(),
            "num_outputs is not its number of outputs, {}", setup.outputCount());
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const int axis = normalizeAxis(axis_, data.rank());
    const int64_t dim = data.shape[axis];
    const int parts = call.outputCount();
    const Integers sizes = sizes_.read(call);
    if (sizes.empty()) {
      require(allowsRemainder_ || dim % parts == 0, "{} does not split into {} equal parts", dim, parts);
    } else {
      require(sizes.size() == parts, "it has {} sizes for {} outputs", sizes.size(), parts);
    }
    Shape shape = data.shape;
    int64_t start = 0;
    for (int part = 0; part < parts; ++part) {
      shape[axis] = sizes.empty() ? std::min(ceilDiv(dim, parts), dim - start) : sizes[part];
      require(shape[axis] >= 0 && shape[axis] <= dim - start, "its sizes do not add up to {}", dim);
      call.view(part, 0, shape, data.strides, start * data.strides[axis]);
      start += shape[axis];
    }
    require(start == dim, "its sizes do not add up to {}", dim);
  }

 private:
  ListArgument sizes_;
  int64_t axis_;
  bool allowsRemainder_;
};

class Concat : public Operator {
 public:
  explicit Concat(Setup& setup) : axisAttribute_(setup.attributes().integer("axis")) {
    setup.arity(1, Setup::kAny);
    setup.requireSameType(InputSet::all());
    setup.acceptsStrides(InputSet::all());
  }

  void prepare(Prepare& call) override {
    // The largest input gives the order in memory, so that most elements move in long runs.
    const Tensor* largest = &call.input(0);
    int64_t mostElements = largest->count();
    isDense_ = largest->isContiguous();
    for (int input = 1; input < call.inputCount(); ++input) {
      const Tensor& part = call.input(input);
      isDense_ = isDense_ && part.isContiguous();
      const int64_t elements = part.count();
      if (elements <= mostElements) continue;
      largest = &part;
      mostElements = elements;
    }
    axis_ = normalizeAxis(axisAttribute_, largest->rank());
    if (call.inputCount() == 1) return call.forward(0, 0);

    Shape shape = largest->shape;
    shape[axis_] = 0;
    for (int input = 0; input < call.inputCount(); ++input) {
      const Shape& part = call.input(input).shape;
      if (fits(part, shape)) {
        shape[axis_] += part[axis_];
      } else {
        // Exporters start a growing tensor from an empty one of any shape.
        require(part.count() == 0 && mostElements > 0, "the shapes {} and {} cannot be joined on axis {}",
                largest->shape, part, axis_);
      }
    }
    extends_ = fits(call.input(0).shape, shape) && call.extend(0, 0, shape);
    if (extends_) return;
    if (isDense_) return call.output(0, shape);
    call.output(0, shape, largest->memoryOrder());
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const AxisLayout layout(out, axis_);
    size_t start = 0;
    for (int input = 0; input < call.inputCount(); ++input) {
      const Tensor& part = call.input(input);
      if (!fits(part.shape, out.shape)) continue;
      const auto size = static_cast<size_t>(part.shape[axis_]);
      if (isDense_ && !extends_ && layout.outer == 1) {
        kernels::copyBytes(part.data, out.data + start * layout.sliceBytes, size * layout.sliceBytes);
      } else if (input > 0 || !extends_) {
        kernels::copy(part, narrowed(out, axis_, static_cast<int64_t>(start), part.shape[axis_]));
      }
      start += size;
    }
  }

 private:
  bool fits(const Shape& part, const Shape& whole) const {
    if (part.rank() != whole.rank()) return false;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (axis != axis_ && part[axis] != whole[axis]) return false;
    }
    return true;
  }

  int64_t axisAttribute_;
  int axis_ = 0;
  bool isDense_ = false;
  bool extends_ = false;
};

constexpr OperatorEntry kOperators[] = {
    {"Concat", create<Concat>},
    {"Slice", create<Slice>},
    {"Split", create<Split>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
