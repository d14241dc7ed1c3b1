// Operators between real numbers and their codes.
#include "kernels/quantization/quantize.h"

#include <algorithm>

#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

using enum DataType;
using kernels::Numbers;

constexpr TypeSet kCodeTypes = TypeSet{Int8, UInt8, Int16, UInt16} | kNibbleTypes;
constexpr TypeSet kRealTypes{Float32, Float16};

// How scales and zero points spread over a tensor: one for all, along an axis, or in blocks.
class Granularity {
 public:
  Granularity(int64_t axis, int64_t blockSize) : axis_(axis), blockSize_(blockSize) {
    require(blockSize >= 0 && blockSize <= INT32_MAX, "block_size cannot be {}", blockSize);
  }
  explicit Granularity(const Attributes& attributes)
      : Granularity(attributes.integer("axis", 1), attributes.integer("block_size", 0)) {}

  static bool isPerTensor(const Shape& scales) { return scales.rank() <= 1 && scales.count() == 1; }

  // Checks the shapes. With `padsZeros`, each row of zero points fills whole bytes.
  kernels::Quantization over(const Shape& shape, const Shape& scales, const Shape* zeros,
                             bool padsZeros = false) const {
    kernels::Quantization result;
    Shape expected = scales;
    if (!isPerTensor(scales)) {
      const int axis = normalizeAxis(axis_, shape.rank());
      result.axis = static_cast<int>(shape[axis]);
      result.inner = static_cast<int>(shape.count(axis + 1, shape.rank()));
      result.blockSize = static_cast<int>(blockSize_);
      expected = {shape[axis]};
      if (blockSize_ > 0) {
        expected = shape;
        expected[axis] = ceilDiv(shape[axis], blockSize_);
        result.scaleBlocks = result.zeroBlocks = static_cast<int>(expected[axis]);
      }
      require(scales == expected, "the scales have the shape {}, not {}", scales, expected);
      if (padsZeros) {
        expected.back() = roundUp(expected.back(), 2);
        expected.count();
        result.zeroBlocks = static_cast<int>(expected.back());
      }
    }
    if (zeros != nullptr && !(isPerTensor(*zeros) && isPerTensor(scales))) {
      require(*zeros == expected, "the zero points have the shape {}, not {}", *zeros, expected);
    }
    return result;
  }

 private:
  int64_t axis_;
  int64_t blockSize_;
};

const Shape* shapeOf(const Call& call, int input) {
  return call.hasInput(input) ? &call.input(input).shape : nullptr;
}

// The scales are input `first`, and the zero points the next.
void bindParameters(kernels::Quantization& quantization, const Call& call, int first) {
  quantization.scales = Numbers::of(call.input(first));
  if (call.hasInput(first + 1)) quantization.zeros = Numbers::of(call.input(first + 1));
}

DataType chosenType(const Setup& setup, DataType fallback, TypeSet allowed) {
  const int64_t code = setup.attributes().integer("output_dtype", 0);
  const DataType type = code == 0 ? fallback : typeFromOnnx(code);
  require(allowed.contains(type), "its output cannot be {}", type);
  return type;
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
      setup.requireTypes({0, 1}, kRealTypes | TypeSet{Int32});
      codeType = chosenType(setup, setup.hasInput(2) ? setup.inputType(2) : UInt8, kCodeTypes);
      setup.outputType(0, codeType);
    } else {
      setup.requireTypes({0}, kCodeTypes | TypeSet{Int32});
      setup.requireTypes({1}, kRealTypes);
      setup.outputType(0, chosenType(setup, setup.inputType(1), kRealTypes));
    }
    setup.requireTypes({2}, {codeType});
    setup.acceptsSpecial({0, 2});
    hasNibbles_ = kNibbleTypes.contains(codeType);
    if (!hasNibbles_) setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape shape = call.input(0).shape;
    const Shape& scales = call.input(1).shape;
    quantization_ = granularity_.over(shape, scales, shapeOf(call, 2));
    const bool keepsOrder = !hasNibbles_ && Granularity::isPerTensor(scales);
    const Shape order = keepsOrder ? call.input(0).memoryOrder() : Shape::iota(shape.rank());
    call.requireOrder(0, order);
    call.output(0, shape, order);
  }

  void compute(Compute& call) override {
    bindParameters(quantization_, call, 1);
    quantization_.dividesInHalves = dividesInHalves_;
    const auto convert = makesCodes_ ? kernels::quantize : kernels::dequantize;
    convert(quantization_, Numbers::of(call.input(0)), static_cast<int>(call.input(0).count()),
            Numbers::of(call.output(0)));
  }

 private:
  Granularity granularity_;
  bool makesCodes_;
  bool dividesInHalves_;
  bool hasNibbles_;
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

// Gathers from a quantised table and dequantises only what it takes. Our own form has the attributes of
// DequantizeLinear, and gather_axis.
class GatherQuantized : public Operator {
 public:
  GatherQuantized(Setup& setup, bool isBlockForm)
      : granularity_(setup.attributes()), axisAttribute_(setup.attributes().integer("gather_axis", 0)) {
    const Attributes& attributes = setup.attributes();
    setup.arity(3, 4);
    codeType_ = setup.requireSameType({0, 3});
    setup.requireTypes({1}, kIndexTypes);
    setup.requireTypes({2}, kRealTypes);
    setup.acceptsSpecial({0, 3});
    setup.outputType(0, chosenType(setup, setup.inputType(2), kRealTypes));
    if (!isBlockForm) return;
    setup.requireTypes({0}, kNibbleTypes | TypeSet{UInt8});
    blockAxis_ = attributes.integer("quantize_axis", 1);
    const int64_t blockSize = attributes.integer("block_size", 128);
    require(blockSize > 0, "block_size cannot be {}", blockSize);
    granularity_ = Granularity(blockAxis_, blockSize);
    if (codeType_ != UInt8) return;
    const int64_t bits = attributes.integer("bits", 4);
    if (bits != 4 && bits != 8) unsupported("codes of {} bits are not supported", bits);
    defaultZero_ = static_cast<float>(1 << (bits - 1));
    packsBytes_ = bits == 4;
    if (packsBytes_) codeType_ = UInt4;
  }

  void prepare(Prepare& call) override {
    table_ = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, table_.rank());
    Shape zeros = call.hasInput(3) ? call.input(3).shape : Shape{};
    if (packsBytes_) {
      require(normalizeAxis(blockAxis_, table_.rank()) == table_.rank() - 1,
              "4-bit codes in bytes must be quantised along the last axis");
      table_.back() *= 2;
      table_.count();
      if (!zeros.empty() && !Granularity::isPerTensor(call.input(2).shape)) zeros.back() *= 2;
    }
    quantization_ =
        granularity_.over(table_, call.input(2).shape, call.hasInput(3) ? &zeros : nullptr, packsBytes_);
    Shape shape = table_.slice(0, axis_);
    shape.append(call.input(1).shape);
    shape.append(table_.slice(axis_ + 1, table_.rank()));
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    bindParameters(quantization_, call, 2);
    quantization_.zeros.type = codeType_;
    quantization_.defaultZero = defaultZero_;
    const Integers indices(call.input(1));
    const auto slice = static_cast<int>(table_.count(axis_ + 1, table_.rank()));
    int target = 0;
    for (int64_t run = 0, runs = table_.count(0, axis_); run < runs; ++run) {
      for (int i = 0; i < indices.size(); ++i, target += slice) {
        const auto first =
            static_cast<int>((run * table_[axis_] + indices.position(i, table_[axis_])) * slice);
        kernels::dequantizeRange(quantization_, {codeType_, call.input(0).data}, first, slice,
                                 Numbers::of(call.output(0)), target);
      }
    }
  }

 private:
  Granularity granularity_;
  int64_t axisAttribute_;
  int64_t blockAxis_ = 0;
  DataType codeType_;
  float defaultZero_ = 0;
  // The table's type is uint8, but each byte holds two codes.
  bool packsBytes_ = false;

  Shape table_;
  int axis_ = 0;
  kernels::Quantization quantization_;
};

constexpr OperatorEntry kOperators[] = {
    {"DequantizeLinear", create<Requantize, false>},
    {"DynamicQuantizeLinear", create<DynamicQuantize>},
    {"QuantizeLinear", create<Requantize, true>},
    {"com.microsoft.DequantizeLinear", create<Requantize, false>},
    {"com.microsoft.GatherBlockQuantized", create<GatherQuantized, true>},
    {"com.microsoft.QuantizeLinear", create<Requantize, true>},
    {"plateau.GatherDequantized", create<GatherQuantized, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
