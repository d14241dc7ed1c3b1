// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "core/narrow_types.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/quantization/granularity.h"

namespace plateau {
namespace {

using enum DataType;
using kernels::Numbers;

constexpr TypeSet kCodeTypes = TypeSet{Int8, UInt8, Int16, UInt16} | kStorageTypes;
constexpr TypeSet kScaleTypes = kRealTypes | TypeSet{Float8E8M0};

const Shape* shapeOf(const Call& call, int input) {
  return call.hasInput(input) ? &call.input(input).shape : nullptr;
}

// QuantizeLinear and DequantizeLinear. With one scale, the output keeps the input's order in memory.
class Requantize : public Operator {
 public:
  Requantize(Setup& setup, bool makesCodes)
      : granularity_(setup.attributes()),
        makesCodes_(makesCodes),
        dividesInHalves_(setup.attributes().integer("precision", 0) == static_cast<int>(Float16)) {
    setup.arity(2, 3);
    DataType codeType = setup.inputType(0);
    if (makesCodes) {
      saturates_ = setup.attributes().flag("saturate", true);
      setup.requireTypes({0}, kRealTypes | TypeSet{Int32});
      setup.requireTypes({1}, kScaleTypes | TypeSet{Int32});
      codeType = chosenType(setup, setup.hasInput(2) ? setup.inputType(2) : UInt8, kCodeTypes);
      setup.outputType(0, codeType);
    } else {
      setup.requireTypes({0}, kCodeTypes | TypeSet{Int32});
      setup.requireTypes({1}, kScaleTypes);
      setup.outputType(
          0, chosenType(setup, setup.inputType(1) == Float8E8M0 ? Float32 : setup.inputType(1), kRealTypes));
    }
    setup.requireTypes({2}, {codeType});
    setup.acceptsSpecial({0, 2});
    sharesBytes_ = kSubByteTypes.contains(codeType);
    if (!sharesBytes_) setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const Shape& scales = call.input(1).shape;
    quantization_ = granularity_.over(shape, scales, shapeOf(call, 2));
    const bool keepsOrder = !sharesBytes_ && Granularity::isPerTensor(scales);
    const Shape order = keepsOrder ? call.input(0).memoryOrder() : Shape::iota(shape.rank());
    call.requireOrder(0, order);
    call.output(0, shape, order);
  }

  bool reach(Cut& cut) override {
    return granularity_.isEvenAlong(cut.axis, cut.input(0).rank(), cut.input(1).shape) &&
           cut.sameRows(0, cut.axis);
  }

  void compute(Compute& call) override {
    bindParameters(quantization_, call, 1);
    quantization_.dividesInHalves = dividesInHalves_;
    quantization_.saturates = saturates_;
    const auto convert = makesCodes_ ? kernels::quantize : kernels::dequantize;
    convert(quantization_, Numbers::of(call.input(0)), static_cast<int>(call.input(0).count()),
            Numbers::of(call.output(0)));
  }

 private:
  Granularity granularity_;
  bool makesCodes_;
  bool dividesInHalves_;
  bool saturates_ = true;
  bool sharesBytes_;
  kernels::Quantization quantization_;
};

class DynamicQuantize : public Operator {
 public:
  explicit DynamicQuantize(Setup& setup) {
    setup.arity(1, 1, 3, 3);
    setup.requireTypes({0}, kRealTypes);
    setup.computeIn({0}, {Float32});
    setup.acceptsStrides({0});
    setup.outputType(0, UInt8);
    setup.outputType(1, Float32);
    setup.outputType(2, UInt8);
  }

  void prepare(Prepare& call) override {
    const Shape order = call.input(0).memoryOrder();
    call.output(0, call.requireOrder(0, order).shape, order);
    call.output(1, {});
    call.output(2, {});
  }

  void compute(Compute& call) override {
    const auto count = static_cast<int>(call.input(0).count());
    const auto [scale, zero] = kernels::chooseScale(call.in<float>(0), count);
    *call.out<float>(1) = scale;
    *call.out<uint8_t>(2) = static_cast<uint8_t>(zero);
    kernels::quantize({.scales = Numbers::of(call.output(1)), .zeros = Numbers::of(call.output(2))},
                      Numbers::of(call.input(0)), count, Numbers::of(call.output(0)));
  }
};

constexpr OperatorEntry kOperators[] = {
    {"DequantizeLinear", create<Requantize, false>},
    {"DynamicQuantizeLinear", create<DynamicQuantize>},
    {"QuantizeLinear", create<Requantize, true>},
    {"com.microsoft.DequantizeLinear", create<Requantize, false>},
    {"com.microsoft.QuantizeLinear", create<Requantize, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
