// Operators that write elements at positions which a tensor gives.
#include <cmath>
#include <type_traits>

#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/positions.h"
#include "ops/movement/update_operator.h"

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

enum class Addressing : uint8_t { Elements, Slices };

class Scatter : public UpdateOperator {
 public:
  Scatter(Setup& setup, Addressing addressing)
      : UpdateOperator(setup),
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

constexpr OperatorEntry kOperators[] = {
    {"Scatter", create<Scatter, Addressing::Elements>},
    {"ScatterElements", create<Scatter, Addressing::Elements>},
    {"ScatterND", create<Scatter, Addressing::Slices>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
