// Operators that change a tensor's type.
#include <cmath>

#include "core/element_store.h"
#include "core/narrow_types.h"
#include "ops/elementwise/elementwise.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr TypeSet kNumbersAndBool = kNumberTypes | kStorageTypes | TypeSet{DataType::Bool};

void requireCastable(DataType from, DataType to) {
  for (const DataType type : {from, to})
    require(kNumbersAndBool.contains(type) || type == DataType::String, "a {} cannot be cast", type);
}

// The common types have loops of their own. kStorageTypes go one element at a time, through a wider type.
class Cast : public Operator {
 public:
  explicit Cast(Setup& setup)
      : to_(typeFromOnnx(setup.attributes().integer("to"))),
        rounding_{setup.attributes().flag("saturate", true),
                  static_cast<NarrowRounding::Mode>(
                      setup.attributes().choice("round_mode", {"up", "down", "nearest"}))} {
    setup.arity(1, 1);
    const DataType from = setup.inputType(0);
    requireCastable(from, to_);
    setup.outputType(0, to_);
    setup.acceptsSpecial({0});
    if (from != to_ && (from == DataType::String || to_ == DataType::String)) {
      setup.neverFold();  // passes/expand/elementwise_aliases.cpp replaces it.
      return;
    }
    hasStorageType_ = kStorageTypes.contains(from) || kStorageTypes.contains(to_);
    if (!hasStorageType_) setup.acceptsStrides({0});
    if (kStorageTypes.contains(to_)) return;
    source_ = !hasStorageType_ ? from : kTinyFloatTypes.contains(from) ? DataType::Float32 : DataType::Int8;
    if (source_ != to_) stepCount_ = kernels::conversionSteps(source_, to_, steps_);
  }

  void prepare(Prepare& call) override {
    require(call.input(0).type != DataType::Undefined, "input 0 is an empty optional");
    if (call.input(0).type == to_) return call.forward(0, 0);
    broadcastOutput(call, 1);
    if (!hasStorageType_) {
      call.allowInPlace(0, {0});
    } else if (stepCount_ > 0) {
      widened_ = call.scratch<std::byte>(call.input(0).count() * elementSize(source_));
    }
  }

  bool reach(Cut& cut) override { return cut.sameRows(0, cut.axis); }

  void infer(Inference& call) override {
    call.probe();
    call.mapElements(1, [](std::span<const Expr> operands) { return operands[0]; });
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    const Tensor& output = call.output(0);
    if (!hasStorageType_) return convert(input, output);
    if (kStorageTypes.contains(to_)) return narrow(input, output.data);

    const Tensor wide =
        Tensor::contiguous(source_, input.shape, stepCount_ > 0 ? call.scratch(widened_) : output.data);
    for (int64_t i = 0, count = input.count(); i < count; ++i) storeReal(wide, i, input.realAt(i));
    if (stepCount_ > 0) convert(wide, output);
  }

 private:
  void convert(const Tensor& from, const Tensor& to) const {
    const Tensor* input = &from;
    kernels::runSteps({steps_, steps_ + stepCount_}, {&input, 1}, to);
  }

  // For an integer type, reals are rounded. Then the low bits are kept, as between any integer types.
  void narrow(const Tensor& from, std::byte* to) const {
    const bool isReal = (kFloatTypes | kTinyFloatTypes).contains(from.type);
    for (int64_t i = 0, count = from.count(); i < count; ++i) {
      int64_t bits = 0;
      if (kTinyFloatTypes.contains(to_)) {
        bits = narrowFloatBits(to_, from.realAt(i), rounding_);
      } else {
        double rounded = std::nearbyint(from.realAt(i));
        bits = isReal ? Tensor::contiguous(DataType::Float64, {}, &rounded).integerAt(0) : from.integerAt(i);
      }
      storeBits(to, i, elementBits(to_), static_cast<uint32_t>(bits));
    }
  }

  DataType to_;
  NarrowRounding rounding_;
  bool hasStorageType_ = false;
  // What the steps convert from.
  DataType source_ = DataType::Undefined;
  kernels::ElementStep steps_[2];
  int stepCount_ = 0;
  Scratch<std::byte> widened_;
};

// Becomes a Cast, which can be folded whatever the second input is.
class CastLike : public LoweredOperator {
 public:
  explicit CastLike(Setup& setup) : LoweredOperator(setup) {
    setup.arity(2, 2);
    setup.deferAttributes({"round_mode", "saturate"});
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
    require(kNumbersAndBool.contains(from) && kNumbersAndBool.contains(to) &&
                elementBits(from) == elementBits(to),
            "the bits of {} cannot be read as {}", from, to);
    setup.outputType(0, to);
    setup.acceptsStrides({0});
    if (kSubByteTypes.contains(from)) setup.acceptsSpecial({0});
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
