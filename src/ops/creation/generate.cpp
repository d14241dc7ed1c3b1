// Operators that make a tensor from a few numbers.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr TypeSet kNumbersAndBool = kNumberTypes | TypeSet{DataType::Bool};

class ConstantOfShape : public Operator {
 public:
  explicit ConstantOfShape(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kIndexTypes);
    setup.readsValues({0});
    const Tensor* value = setup.attributes().tensor("value");
    setup.outputType(0, value != nullptr ? value->type : DataType::Float32);
    if (value == nullptr) return;
    require(value->count() == 1, "its value must be one element, but has the shape {}", value->shape);
    if (kNibbleTypes.contains(value->type)) unsupported("{} values are not supported", value->type);
    kernels::copyBytes(value->data, value_, elementSize(value->type));
  }

  void prepare(Prepare& call) override { call.output(0, call.integers(0)); }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    kernels::fill(out.data, out.count(), value_, elementSize(out.type));
  }

 private:
  std::byte value_[8] = {};
};

class Range : public Operator {
 public:
  explicit Range(Setup& setup) {
    setup.arity(3, 3);
    setup.requireTypes({0}, kFloatTypes | kSignedTypes);
    type_ = setup.requireSameType(InputSet::all());
    setup.readsValues(InputSet::all());
  }

  void prepare(Prepare& call) override {
    require(call.real(2) != 0, "its delta cannot be 0");
    const double count = kFloatTypes.contains(type_) ? countReals(call) : countIntegers(call);
    require(!std::isnan(count), "its length is not a number");
    call.output(0, {static_cast<int64_t>(std::clamp(count, 0.0, 0x1p62))});
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const auto count = static_cast<size_t>(out.shape[0]);
    if (type_ == DataType::Int64) {
      // Unsigned, since a product may overflow where the sum does not.
      const auto start = static_cast<uint64_t>(call.integer(0));
      const auto delta = static_cast<uint64_t>(call.integer(2));
      for (size_t i = 0; i < count; ++i) out.as<uint64_t>()[i] = start + i * delta;
    } else {
      const double start = call.real(0);
      const double delta = call.real(2);
      for (size_t i = 0; i < count; ++i) storeReal(out, i, start + static_cast<double>(i) * delta);
    }
  }

 private:
  double countReals(const Call& call) const {
    const double distance = call.real(1) - call.real(0);
    return std::ceil((type_ == DataType::Float64 ? distance : static_cast<float>(distance)) / call.real(2));
  }

  static double countIntegers(const Call& call) {
    const bool ascends = call.integer(2) > 0;
    const int64_t low = call.integer(ascends ? 0 : 1);
    const int64_t high = call.integer(ascends ? 1 : 0);
    if (high <= low) return 0;
    const auto delta = static_cast<uint64_t>(call.integer(2));
    const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    const uint64_t count = (distance - 1) / (ascends ? delta : 0 - delta) + 1;
    return static_cast<double>(count);
  }

  DataType type_;
};

class EyeLike : public Operator {
 public:
  explicit EyeLike(Setup& setup) : diagonal_(setup.attributes().integer("k", 0)) {
    setup.arity(1, 1);
    setup.readsShapeOnly({0});
    setup.outputType(0, typeAttribute(setup, "dtype", setup.inputType(0), kNumbersAndBool));
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 2, "its input must be a matrix, but has the shape {}", shape);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const int64_t columns = out.shape[1];
    std::memset(out.data, 0, out.bytes());
    for (int64_t row = 0; row < out.shape[0]; ++row) {
      if (diagonal_ >= -row && diagonal_ < columns - row) storeReal(out, row * columns + row + diagonal_, 1);
    }
  }

 private:
  int64_t diagonal_;
};

class OneHot : public Operator {
 public:
  explicit OneHot(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis", -1)), wrapsNegative_(setup.opset() >= 11) {
    setup.arity(3, 3);
    setup.requireTypes({0, 1}, kNumberTypes);
    setup.readsValues({1});
    setup.outputType(0, setup.inputType(2));
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    const int64_t depth = call.integer(1);
    require(depth > 0, "its depth cannot be {}", depth);
    require(call.input(2).count() == 2, "it needs two values, for off and on");
    axis_ = normalizeAxis(axisAttribute_, shape.rank() + 1);
    shape.insert(axis_, depth);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& indices = call.input(0);
    const Tensor& out = call.output(0);
    const std::byte* values = call.input(2).data;
    const int size = elementSize(out.type);
    const int64_t depth = out.shape[axis_];
    const int64_t inner = out.shape.count(axis_ + 1, out.rank());
    kernels::fill(out.data, out.count(), values, size);
    for (int64_t i = 0, count = indices.count(); i < count; ++i) {
      int64_t hot = indices.integerAt(i);
      if (hot < 0 && wrapsNegative_) hot += depth;
      if (hot < 0 || hot >= depth) continue;
      kernels::copyBytes(values + size, out.data + ((i / inner * depth + hot) * inner + i % inner) * size,
                         size);
    }
  }

 private:
  int64_t axisAttribute_;
  bool wrapsNegative_;
  int axis_ = 0;
};

constexpr OperatorEntry kOperators[] = {
    {"ConstantOfShape", create<ConstantOfShape>},
    {"EyeLike", create<EyeLike>},
    {"OneHot", create<OneHot>},
    {"Range", create<Range>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
