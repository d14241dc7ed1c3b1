// Operators that copy a tensor and write updates into it, in place where nothing else needs it.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/positions.h"

namespace plateau {
namespace {

// In the order of the attribute.
enum class Reduction : uint8_t { None, Add, Mul, Max, Min };

template <typename T>
void combine(Reduction reduction, const std::byte* fromBytes, std::byte* toBytes, size_t count) {
  const auto* from = reinterpret_cast<const T*>(fromBytes);
  auto* to = reinterpret_cast<T*>(toBytes);
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (size_t i = 0; i < count; ++i) {
    const T value = from[i];
    if (reduction == Reduction::Add) {
      to[i] = static_cast<T>(static_cast<Wide>(to[i]) + static_cast<Wide>(value));
    } else if (reduction == Reduction::Mul) {
      to[i] = static_cast<T>(static_cast<Wide>(to[i]) * static_cast<Wide>(value));
    } else if (std::isnan(value) || (reduction == Reduction::Max ? value > to[i] : value < to[i])) {
      to[i] = value;
    }
  }
}

class Update : public Operator {
 protected:
  explicit Update(Setup& setup) { setup.acceptsStrides({0}); }

  static void prepareCopy(Prepare& call) {
    call.output(0, call.input(0).shape);
    call.allowInPlace(0, {0});
  }

  static const Tensor& computeCopy(Compute& call) {
    const Tensor& out = call.output(0);
    if (out.data != call.input(0).data) kernels::copy(call.input(0), out);
    return out;
  }
};

enum class Addressing : uint8_t { Elements, Slices };

class Scatter : public Update {
 public:
  Scatter(Setup& setup, Addressing addressing)
      : Update(setup),
        addressing_(addressing),
        reduction_(static_cast<Reduction>(
            setup.attributes().choice("reduction", {"none", "add", "mul", "max", "min"}))),
        axisAttribute_(setup.attributes().integer("axis", 0)) {
    using enum DataType;
    setup.arity(3, 3);
    setup.requireTypes({1}, kIndexTypes);
    setup.requireSameType({0, 2});
    if (reduction_ == Reduction::None) return;
    const DataType type = setup.computeIn({0, 2}, {Float32, Float64, Int32, Int64, UInt64});
    if (type == Float64) combine_ = combine<double>;
    if (type == Int32) combine_ = combine<int32_t>;
    if (type == Int64) combine_ = combine<int64_t>;
    if (type == UInt64) combine_ = combine<uint64_t>;
  }

  void prepare(Prepare& call) override {
    const Shape& data = call.input(0).shape;
    Shape expected = call.input(1).shape;
    if (addressing_ == Addressing::Slices) {
      expected = shapeOfSlices(data, expected, 0);
    } else {
      axis_ = checkElementIndices(data, expected, axisAttribute_);
    }
    require(call.input(2).shape == expected, "its updates have the shape {} where {} is needed",
            call.input(2).shape, expected);
    require(data.count() > 0 || expected.count() == 0, "its indices are out of range for the shape {}", data);
    prepareCopy(call);
  }

  void compute(Compute& call) override {
    const Tensor& out = computeCopy(call);
    Positions positions = addressing_ == Addressing::Slices
                              ? Positions::ofSlices(out, call.input(1), 0)
                              : Positions::ofElements(out, call.input(1), axis_);
    const size_t size = elementSize(out.type);
    const size_t length = positions.runLength();
    const std::byte* from = call.input(2).data;
    size_t offsets[Positions::kBatch];
    for (int count = positions.next(offsets); count > 0; count = positions.next(offsets)) {
      for (int i = 0; i < count; ++i, from += length * size) {
        std::byte* to = out.data + offsets[i] * size;
        if (reduction_ == Reduction::None) {
          copySlice(from, to, length * size);
        } else {
          combine_(reduction_, from, to, length);
        }
      }
    }
  }

 private:
  Addressing addressing_;
  Reduction reduction_;
  int64_t axisAttribute_;
  int axis_ = 0;
  decltype(&combine<float>) combine_ = combine<float>;
};

class TensorScatter : public Update {
 public:
  explicit TensorScatter(Setup& setup)
      : Update(setup),
        axisAttribute_(setup.attributes().integer("axis", -2)),
        isCircular_(setup.attributes().choice("mode", {"linear", "circular"}) == 1) {
    setup.arity(2, 3);
    setup.requireSameType({0, 1});
    setup.requireTypes({2}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    const Shape& cache = call.input(0).shape;
    const Shape& update = call.input(1).shape;
    axis_ = normalizeAxis(axisAttribute_, cache.rank());
    require(axis_ > 0, "its axis cannot be that of the batch");
    Shape fitting = cache;
    if (update.rank() == cache.rank()) fitting[axis_] = std::min(update[axis_], cache[axis_]);
    require(update == fitting, "an update of shape {} does not fit the shape {}", update, cache);
    require(!call.hasInput(2) || call.input(2).count() == cache[0], "it needs one index for each batch item");
    prepareCopy(call);
  }

  void compute(Compute& call) override {
    const Tensor& out = computeCopy(call);
    const AxisLayout layout(out, axis_);
    const int64_t capacity = out.shape[axis_];
    const int64_t length = call.input(1).shape[axis_];
    const size_t runsPerItem = layout.outer / out.shape[0];
    const std::byte* from = call.input(1).data;
    for (size_t run = 0; run < layout.outer; ++run, from += length * layout.sliceBytes) {
      int64_t start = call.hasInput(2) ? call.input(2).integerAt(run / runsPerItem) : 0;
      require(start >= 0 && (isCircular_ || start <= capacity - length),
              "the index {} is out of range for {} new positions of {}", start, length, capacity);
      start %= capacity;
      const size_t headBytes = std::min(length, capacity - start) * layout.sliceBytes;
      std::byte* to = out.data + run * layout.size * layout.sliceBytes;
      kernels::copyBytes(from, to + start * layout.sliceBytes, headBytes);
      kernels::copyBytes(from + headBytes, to, length * layout.sliceBytes - headBytes);
    }
  }

 private:
  int64_t axisAttribute_;
  bool isCircular_;
  int axis_ = 0;
};

class Trilu : public Update {
 public:
  explicit Trilu(Setup& setup) : Update(setup), keepsUpper_(setup.attributes().flag("upper", true)) {
    setup.arity(1, 2);
    setup.requireTypes({1}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    require(call.input(0).rank() >= 2, "its input must hold matrices, but has the shape {}",
            call.input(0).shape);
    prepareCopy(call);
  }

  void compute(Compute& call) override {
    const int64_t diagonal =
        std::clamp(call.hasInput(1) ? call.integer(1) : 0, -limits::kElements, limits::kElements);
    const Tensor& out = computeCopy(call);
    const AxisLayout layout(out, out.rank() - 1);
    const int64_t rows = out.shape[out.rank() - 2];
    const size_t size = layout.sliceBytes;
    for (size_t row = 0; row < layout.outer; ++row) {
      const int64_t edge = static_cast<int64_t>(row) % rows + diagonal + (keepsUpper_ ? 0 : 1);
      const auto split = static_cast<size_t>(std::clamp<int64_t>(edge, 0, out.shape.back()));
      std::fill_n(out.data + (row * layout.size + (keepsUpper_ ? 0 : split)) * size,
                  (keepsUpper_ ? split : layout.size - split) * size, std::byte{});
    }
  }

 private:
  bool keepsUpper_;
};

constexpr OperatorEntry kOperators[] = {
    {"Scatter", create<Scatter, Addressing::Elements>},
    {"ScatterElements", create<Scatter, Addressing::Elements>},
    {"ScatterND", create<Scatter, Addressing::Slices>},
    {"TensorScatter", create<TensorScatter>},
    {"Trilu", create<Trilu>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
