// Operators that change a tensor's type.
#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

constexpr TypeSet kByteTypes = kNumberTypes | TypeSet{DataType::Bool};

void requireCastable(DataType from, DataType to) {
  for (const DataType type : {from, to}) {
    if (type == DataType::String && from != to)
      unsupported("casts from {} to {} are not supported", from, to);
    require((kByteTypes | kNibbleTypes | TypeSet{DataType::String}).contains(type), "a {} cannot be cast",
            type);
  }
}

class Cast : public Operator {
 public:
  explicit Cast(Setup& setup) : to_(typeFromOnnx(setup.attributes().integer("to"))) {
    setup.arity(1, 1);
    // They apply only to the float8 types, which are refused.
    setup.ignoreAttributes({"round_mode", "saturate"});
    const DataType from = setup.inputType(0);
    requireCastable(from, to_);
    setup.outputType(0, to_);
    setup.acceptsSpecial({0});
    hasNibbles_ = kNibbleTypes.contains(from) || kNibbleTypes.contains(to_);
    if (!hasNibbles_) setup.acceptsStrides({0});
    const DataType source = hasNibbles_ ? DataType::Int8 : from;
    if (source != to_ && !kNibbleTypes.contains(to_))
      stepCount_ = kernels::conversionSteps(source, to_, steps_);
  }

  void prepare(Prepare& call) override {
    require(call.input(0).type != DataType::Undefined, "input 0 is an empty optional");
    if (call.input(0).type == to_) return call.forward(0, 0);
    broadcastOutput(call, 1);
    if (!hasNibbles_) {
      call.allowInPlace(0, {0});
    } else if (stepCount_ > 0) {
      unpacked_ = call.scratch<int8_t>(call.input(0).count());
    }
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    if (!hasNibbles_) return convert(input, call.output(0));
    if (kNibbleTypes.contains(to_)) return packNibbles(input, call.out<uint8_t>(0));

    int8_t* bytes = stepCount_ > 0 ? call.scratch(unpacked_) : call.out<int8_t>(0);
    for (int64_t i = 0, count = input.count(); i < count; ++i)
      bytes[i] = static_cast<int8_t>(input.integerAt(i));
    if (stepCount_ > 0) convert(Tensor::contiguous(DataType::Int8, input.shape, bytes), call.output(0));
  }

 private:
  void convert(const Tensor& from, const Tensor& to) const {
    const Tensor* input = &from;
    kernels::runSteps({steps_, steps_ + stepCount_}, {&input, 1}, to);
  }

  // Reals are rounded. Then the low four bits are kept, as between any integer types.
  static void packNibbles(const Tensor& from, uint8_t* to) {
    for (int64_t i = 0, count = from.count(); i < count; ++i) {
      double rounded = std::nearbyint(from.realAt(i));
      const int64_t value = kFloatTypes.contains(from.type)
                                ? Tensor::contiguous(DataType::Float64, {}, &rounded).integerAt(0)
                                : from.integerAt(i);
      to[i / 2] = i % 2 == 0 ? value & 15 : to[i / 2] | ((value & 15) << 4);
    }
  }

  DataType to_;
  bool hasNibbles_;
  kernels::ElementStep steps_[2];
  int stepCount_ = 0;
  Scratch<int8_t> unpacked_;
};

// Becomes a Cast, which can be folded whatever the second input is.
class CastLike : public LoweredOperator {
 public:
  explicit CastLike(Setup& setup) : LoweredOperator(setup) {
    setup.arity(2, 2);
    // They apply only to the float8 types, which are refused.
    setup.ignoreAttributes({"round_mode", "saturate"});
    requireCastable(setup.inputType(0), setup.inputType(1));
    setup.acceptsSpecial({0, 1});
    setup.outputType(0, setup.inputType(1));
  }
};

class BitCast : public Operator {
 public:
  explicit BitCast(Setup& setup) {
    setup.arity(1, 1);
    const DataType from = setup.inputType(0);
    const DataType to = typeFromOnnx(setup.attributes().integer("to"));
    const TypeSet types = kNibbleTypes.contains(from) ? kNibbleTypes : kByteTypes;
    require(types.contains(from) && types.contains(to) && elementSize(from) == elementSize(to),
            "the bits of {} cannot be read as {}", from, to);
    setup.outputType(0, to);
    setup.acceptsStrides({0});
    if (kNibbleTypes.contains(from)) setup.acceptsSpecial({0});
    toBool_ = to == DataType::Bool && from != to;
  }

  void prepare(Prepare& call) override {
    if (!toBool_) return call.forward(0, 0);
    broadcastOutput(call, 1);
  }

  // Other operators may count on a bool being 0 or 1.
  void compute(Compute& call) override {
    kernels::ElementStep steps[2];
    const int stepCount = kernels::conversionSteps(DataType::UInt8, DataType::Bool, steps);
    const Tensor* input = &call.input(0);
    kernels::runSteps({steps, steps + stepCount}, {&input, 1}, call.output(0));
  }

 private:
  bool toBool_;
};

constexpr OperatorEntry kOperators[] = {
    {"BitCast", create<BitCast>},
    {"Cast", create<Cast>},
    {"CastLike", create<CastLike>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
