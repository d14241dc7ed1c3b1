// Operators that put a border around a tensor, or crop it.
#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// In the order of Pad's attribute.
enum class Border : uint8_t { Constant, Reflect, Edge, Wrap };

// The slice of an interior of `size` that a position outside it repeats.
int64_t repeatedSlice(Border border, int64_t position, int64_t size) {
  if (border == Border::Edge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = border == Border::Wrap ? size : 2 * size - 2;
  int64_t phase = position % period;
  if (phase < 0) phase += period;
  return phase < size ? phase : period - phase;
}

// The output is input 0 with `before` slices more, or fewer, at the start of each axis.
class Framing : public Operator {
 public:
  void compute(Compute& call) final {
    const Tensor& out = call.output(0);
    const std::byte* value = constant(call);
    if (inside_.count() == 0) return kernels::fill(out.data, out.count(), value, elementSize(out.type));
    Tensor from = call.input(0);
    Tensor to = out;
    for (int axis = 0; axis < out.rank(); ++axis) {
      if (before_[axis] < 0) from = narrowed(from, axis, -before_[axis], inside_[axis]);
      if (before_[axis] > 0) to = narrowed(to, axis, before_[axis], inside_[axis]);
    }
    from.shape = to.shape = inside_;
    kernels::copy(from, to);

    // From the innermost axis out, so that the slices that a border repeats are complete.
    const Tensor dense = Tensor::contiguous(out.type, out.shape.permuted(order_), out.data);
    for (int depth = out.rank() - 1; depth >= 0; --depth) {
      const int axis = static_cast<int>(order_[depth]);
      const int64_t first = std::max<int64_t>(before_[axis], 0);
      const int64_t size = inside_[axis];
      if (size == out.shape[axis]) continue;
      const AxisLayout layout(dense, depth);
      const Band bands[] = {{-first, 0}, {size, out.shape[axis] - first}};
      for (size_t run = 0; run < layout.outer; ++run) {
        std::byte* interior = out.data + (run * layout.size + first) * layout.sliceBytes;
        for (const Band band : bands) {
          fillBand(interior, size, static_cast<int64_t>(layout.sliceBytes), band, value,
                   elementSize(out.type));
        }
      }
    }
  }

 protected:
  explicit Framing(Setup& setup) { setup.acceptsStrides({0}); }

  void frame(Prepare& call, const Shape& before, const Shape& shape) {
    const Tensor& data = call.input(0);
    const bool isEmpty = shape.count() == 0;
    before_ = before;
    inside_ = shape;
    int64_t offset = 0;
    for (int axis = 0; axis < data.rank(); ++axis) {
      const int64_t end = std::min(shape[axis], before[axis] + data.shape[axis]);
      inside_[axis] = std::max<int64_t>(end - std::max<int64_t>(before[axis], 0), 0);
      if (inside_[axis] > 0 && before[axis] < 0) offset -= before[axis] * data.strides[axis];
    }
    if (inside_ == shape) return call.view(0, 0, shape, data.strides, offset);
    require(border_ == Border::Constant || isEmpty || inside_.count() > 0, "it has no elements to repeat");
    order_ = data.memoryOrder();
    call.output(0, shape, order_);
  }

  virtual const std::byte* constant(const Compute& /*call*/) const {
    return reinterpret_cast<const std::byte*>(&value_);
  }

  Border border_ = Border::Constant;
  uint64_t value_ = 0;

 private:
  // Slices, counted from the first of the interior.
  struct Band {
    int64_t begin;
    int64_t end;
  };

  void fillBand(std::byte* interior, int64_t size, int64_t sliceBytes, Band band, const std::byte* value,
                int valueBytes) const {
    if (border_ == Border::Constant) {
      const auto bytes = static_cast<size_t>((band.end - band.begin) * sliceBytes);
      return kernels::fill(interior + band.begin * sliceBytes, bytes / valueBytes, value, valueBytes);
    }
    for (int64_t position = band.begin; position < band.end;) {
      const int64_t source = repeatedSlice(border_, position, size);
      // All that lies before `position` is complete, so a repeating border grows by doubling.
      const bool isPeriodic = border_ == Border::Wrap || size == 1;
      const int64_t slices =
          isPeriodic ? std::min(std::max(size, position) - source, band.end - position) : 1;
      copySlice(interior + source * sliceBytes, interior + position * sliceBytes, slices * sliceBytes);
      position += slices;
    }
  }

  Shape before_;
  Shape inside_;
  Shape order_;
};

class Pad : public Framing {
 public:
  explicit Pad(Setup& setup) : Framing(setup), pads_(setup, "pads", 1, 11), axes_(setup, "axes", 3, 11) {
    setup.arity(1, setup.opset() >= 11 ? 4 : 1);
    require(pads_.isGiven(), "its pads are missing");
    const DataType type = setup.requireSameType({0, 2});
    border_ = static_cast<Border>(setup.attributes().choice("mode", {"constant", "reflect", "edge", "wrap"}));
    if (setup.attributes().has("value")) {
      setup.requireTypes({0}, kNumberTypes);
      storeReal(Tensor::contiguous(type, {}, &value_), 0, setup.attributes().real("value", 0));
    }
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const Shape axes = distinctAxes(axes_.read(call), shape.rank());
    const Integers pads = pads_.read(call);
    require(pads.size() == 2 * axes.rank(), "it has {} pads for {} axes", pads.size(), axes.rank());
    require(!call.hasInput(2) || call.input(2).count() <= 1, "its constant must be one value");
    Shape before = Shape::filled(shape.rank(), 0);
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = static_cast<int>(axes[i]);
      before[axis] = pads[i];
      shape[axis] = checkedAdd(checkedAdd(shape[axis], pads[i]), pads[axes.rank() + i]);
    }
    frame(call, before, shape);
  }

 private:
  const std::byte* constant(const Compute& call) const override {
    return call.hasInput(2) && call.input(2).count() == 1 ? call.input(2).data : Framing::constant(call);
  }

  ListArgument pads_;
  ListArgument axes_;
};

class Tile : public Framing {
 public:
  explicit Tile(Setup& setup) : Framing(setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    border_ = Border::Wrap;
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const Shape repeats = call.integers(1);
    require(repeats.rank() == shape.rank(), "the repeats {} do not fit the shape {}", repeats, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      require(repeats[axis] >= 0, "the repeats {} cannot be negative", repeats);
      shape[axis] = checkedMultiply(shape[axis], repeats[axis]);
    }
    frame(call, Shape::filled(shape.rank(), 0), shape);
  }
};

class CenterCropPad : public Framing {
 public:
  explicit CenterCropPad(Setup& setup) : Framing(setup), axes_(setup.attributes().integers("axes")) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const Shape axes = distinctAxes(Integers(axes_), shape.rank());
    const Shape sizes = call.integers(1);
    require(sizes.rank() == axes.rank(), "it has {} sizes for {} axes", sizes.rank(), axes.rank());
    sizes.count();
    Shape before = Shape::filled(shape.rank(), 0);
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = static_cast<int>(axes[i]);
      before[axis] = (sizes[i] - shape[axis]) / 2;
      shape[axis] = sizes[i];
    }
    frame(call, before, shape);
  }

 private:
  Shape axes_;
};

constexpr OperatorEntry kOperators[] = {
    {"CenterCropPad", create<CenterCropPad>},
    {"Pad", create<Pad>},
    {"Tile", create<Tile>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
