// A slice is a view, unless it runs backwards.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "kernels/movement/copy.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

void reverseInPlace(const Tensor& contiguous, int axis) {
  const AxisLayout layout(contiguous, axis);
  const size_t runBytes = layout.size * layout.sliceBytes;
  for (size_t run = 0; run < layout.outer; ++run) {
    std::byte* low = contiguous.data + run * runBytes;
    if (layout.sliceBytes == 4 && elementSize(contiguous.type) == 4) {
      kernels::reverseWords(reinterpret_cast<uint32_t*>(low), layout.size);
      continue;
    }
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

// The same count for an axis, a start and an end that vary.
Expr countSelected(const Expr& dim, const Expr& start, const Expr& end, int64_t step) {
  const auto fromFront = [&](const Expr& index) {
    if (index.least() >= 0) return index;
    return index.most() < 0 ? index + dim
                            : either(index.within(0, kUnlimited), index.within(-kUnlimited, -1) + dim);
  };
  const Expr distance = step > 0 ? min(fromFront(end), dim) - max(fromFront(start), 0)
                                 : min(max(fromFront(start), 0), dim - 1) - max(fromFront(end), -1);
  const double spacing = std::min<double>(std::abs(static_cast<double>(step)), limits::kElements);
  return floorDiv(max(distance, 0) + (spacing - 1), spacing).within(0, dim.most());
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
      // A part's rows begin and end with ones that it takes.
      const bool isCut = call.part() != nullptr && call.part()->axis == axis;
      const Selection taken = select(shape_[axis], isCut ? 0 : starts[i], isCut ? INT64_MAX : ends[i], step);
      offset_ += taken.first * strides_[axis];
      shape_[axis] = taken.count;
      strides_[axis] *= taken.spacing;
      if (step < 0 && taken.count > 1) reversedAxes_ |= 1U << axis;
    }
    // Strides are never negative, so a reversal is a copy.
    if (reversedAxes_ != 0) return call.output(0, shape_);
    call.view(0, 0, shape_, strides_, offset_);
  }

  bool reach(Cut& cut) override {
    const Integers starts = starts_.read(cut);
    const Integers axes = axes_.read(cut);
    const Integers steps = steps_.read(cut);
    cut.sameRows(0, cut.axis);
    for (int i = 0; i < starts.size(); ++i) {
      if (normalizeAxis(axes.empty() ? i : axes[i], cut.input(0).rank()) != cut.axis) continue;
      const int64_t step = steps.empty() ? 1 : steps[i];
      const Selection taken = select(cut.input(0).shape[cut.axis], starts[i], ends_.read(cut)[i], step);
      cut.reaches[0] = {cut.axis, taken.spacing, 1, taken.first, taken.first};
      cut.mayShift = true;
      return step > 0;
    }
    return true;
  }

  void infer(Inference& call) override {
    if (call.isFixed()) {
      call.probe();
    } else {
      inferVarying(call);
    }
    call.moveElements({0});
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
  void inferVarying(Inference& call) const {
    Exprs dims = call.input(0).dims;
    Exprs starts = starts_.read(call);
    Exprs ends = ends_.read(call);
    const Exprs axes = axes_.read(call);
    const Exprs steps = steps_.read(call);
    const auto fits = [&](const Exprs& list) {
      return list.empty() || (list.size() == starts.size() && std::ranges::all_of(list, &Expr::isConstant));
    };
    call.isDecided = ends.size() == starts.size() && fits(axes) && fits(steps);
    for (size_t i = 0; call.isDecided && i < starts.size(); ++i) {
      const auto whole = [](const Expr& constant) {
        return static_cast<int64_t>(std::clamp(constant.most(), -0x1p62, 0x1p62));
      };
      Expr& dim =
          dims[normalizeAxis(axes.empty() ? static_cast<int64_t>(i) : whole(axes[i]), call.input(0).rank())];
      const int64_t step = steps.empty() ? 1 : whole(steps[i]);
      require(step != 0, "a step cannot be 0");
      // Past the axis, every index selects the same. That bounds one which comes from data.
      for (Expr* index : {&starts[i], &ends[i]}) {
        if (!index->isConstant()) *index = clamp(*index, -dim.most() - 1, dim.most());
      }
      dim = countSelected(dim, starts[i], ends[i], step);
    }
    if (!call.isDecided) return;
    if (call.hasInput(1)) call.assumeElements(1, std::move(starts));
    if (call.hasInput(2)) call.assumeElements(2, std::move(ends));
    call.probe(std::move(dims));
  }

  ListArgument starts_;
  ListArgument ends_;
  ListArgument axes_;
  ListArgument steps_;
  Shape shape_;
  Strides strides_;
  int64_t offset_ = 0;
  uint32_t reversedAxes_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"Slice", create<Slice>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
