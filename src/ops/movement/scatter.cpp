// Operators that write elements at positions which a tensor gives.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/element_store.h"
#include "kernels/movement/indexed.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/positions.h"
#include "ops/movement/update_operator.h"

namespace plateau {
namespace {

// In the order of the attribute.
enum class Reduction : uint8_t { None, Add, Mul, Max, Min, Mean };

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
    } else {
      // Chosen by address, since the data would decide a branch.
      const bool replaces = std::isnan(value) | (reduction == Reduction::Max ? value > to[i] : value < to[i]);
      to[i] = *(replaces ? from + i : to + i);
    }
  }
}

// Averages the updates of each element of a tensor with the element itself. The sums are wide enough
// not to overflow where the mean would not.
class Means {
 public:
  void prepare(Prepare& call) {
    const Tensor& data = call.input(0);
    counts_ = call.scratch<uint32_t>(data.count());
    if (kFloatTypes.contains(data.type)) {
      reals_ = call.scratch<double>(data.count());
    } else {
      integers_ = call.scratch<Sum>(data.count());
    }
  }

  void begin(const Compute& call) const { std::fill_n(call.scratch(counts_), call.output(0).count(), 0); }

  void add(const Compute& call, size_t update, size_t target) const {
    const bool isFirst = call.scratch(counts_)[target]++ == 0;
    const auto from = static_cast<int64_t>(update);
    const auto to = static_cast<int64_t>(target);
    const Tensor& out = call.output(0);
    if (kFloatTypes.contains(out.type)) {
      double& sum = call.scratch(reals_)[target];
      sum = (isFirst ? out.realAt(to) : sum) + call.input(2).realAt(from);
    } else {
      Sum& sum = call.scratch(integers_)[target];
      sum = (isFirst ? integerAt(out, to) : sum) + integerAt(call.input(2), from);
    }
  }

  void finish(const Compute& call) const {
    const Tensor& out = call.output(0);
    const size_t size = elementSize(out.type);
    for (size_t i = 0, end = out.count(); i < end; ++i) {
      const uint32_t terms = call.scratch(counts_)[i] + 1;
      if (terms == 1) continue;
      if (kFloatTypes.contains(out.type)) {
        storeReal(out, i, call.scratch(reals_)[i] / terms);
      } else {
        const Sum sum = call.scratch(integers_)[i];
        const Sum floor = sum / terms - (sum % terms < 0 ? 1 : 0);
        copySlice(reinterpret_cast<const std::byte*>(&floor), out.data + i * size, size);
      }
    }
  }

 private:
  using Sum = __int128_t;

  static Sum integerAt(const Tensor& tensor, int64_t offset) {
    const int64_t value = tensor.integerAt(offset);
    return tensor.type == DataType::UInt64 ? Sum{static_cast<uint64_t>(value)} : Sum{value};
  }

  Scratch<uint32_t> counts_;
  Scratch<double> reals_;
  Scratch<Sum> integers_;
};

enum class Addressing : uint8_t { Elements, Slices };

class Scatter : public UpdateOperator {
 public:
  Scatter(Setup& setup, Addressing addressing)
      : UpdateOperator(setup),
        addressing_(addressing),
        reduction_(static_cast<Reduction>(
            setup.attributes().choice("reduction", {"none", "add", "mul", "max", "min", "mean"}))),
        axisAttribute_(setup.attributes().integer("axis", 0)) {
    using enum DataType;
    setup.arity(3, 3);
    setup.requireTypes({1}, kIndexTypes);
    setup.requireSameType({0, 2});
    if (reduction_ == Reduction::Mean) setup.requireTypes({0}, kNumberTypes);
    if (reduction_ == Reduction::None || reduction_ == Reduction::Mean) return;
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
    if (reduction_ == Reduction::Mean) means_.prepare(call);
  }

  void infer(Inference& call) override {
    call.probe();
    if (reduction_ == Reduction::None) call.moveElements({0, 2});
  }

  void compute(Compute& call) override {
    const Tensor& out = computeCopy(call);
    Positions positions = addressing_ == Addressing::Slices
                              ? Positions::ofSlices(out, call.input(1), 0)
                              : Positions::ofElements(out, call.input(1), axis_);
    const size_t size = elementSize(out.type);
    const size_t length = positions.runLength();
    const std::byte* from = call.input(2).data;
    if (reduction_ == Reduction::Mean) means_.begin(call);
    uint32_t offsets[Positions::kBatch];
    for (int count = positions.next(offsets); count > 0; count = positions.next(offsets)) {
      if (reduction_ == Reduction::None) {
        kernels::scatterRuns(from, static_cast<int>(size), offsets, count, length * size, out.data);
      } else if (reduction_ == Reduction::Add && out.type == DataType::Float32) {
        kernels::scatterSums(reinterpret_cast<const float*>(from), offsets, count, static_cast<int>(length),
                             out.as<float>());
      } else if (reduction_ == Reduction::Mean) {
        const size_t first = (from - call.input(2).data) / size;
        for (size_t at = 0; at < count * length; ++at)
          means_.add(call, first + at, offsets[at / length] + at % length);
      } else {
        for (int i = 0; i < count; ++i)
          combine_(reduction_, from + i * length * size, out.data + offsets[i] * size, length);
      }
      from += count * length * size;
    }
    if (reduction_ == Reduction::Mean) means_.finish(call);
  }

 private:
  Addressing addressing_;
  Reduction reduction_;
  int64_t axisAttribute_;
  int axis_ = 0;
  decltype(&combine<float>) combine_ = combine<float>;
  Means means_;
};

constexpr OperatorEntry kOperators[] = {
    {"Scatter", create<Scatter, Addressing::Elements>},
    {"ScatterElements", create<Scatter, Addressing::Elements>},
    {"ScatterND", create<Scatter, Addressing::Slices>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
