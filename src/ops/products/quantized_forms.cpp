// The quantised operators that files name. Passes replace them all, so these only check and give types.
#include <bit>

#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

constexpr TypeSet kByteTypes{Int8, UInt8};

// MatMulInteger and ConvInteger.
class OfIntegers : public LoweredOperator {
 public:
  explicit OfIntegers(Setup& setup) : LoweredOperator(setup) {
    setup.arity(2, 4);
    setup.requireTypes(InputSet::all(), kByteTypes);
    setup.outputType(0, Int32);
  }
};

// QLinearMatMul and QLinearConv.
class OfCodes : public LoweredOperator {
 public:
  OfCodes(Setup& setup, int mostInputs) : LoweredOperator(setup) {
    setup.arity(8, mostInputs);
    setup.requireTypes({0, 3, 7}, kByteTypes);
    setup.outputType(0, setup.inputType(7));
  }
};

// DynamicQuantizeMatMul and MatMulIntegerToFloat.
class ToFloats : public LoweredOperator {
 public:
  ToFloats(Setup& setup, int leastInputs, int mostInputs) : LoweredOperator(setup) {
    setup.arity(leastInputs, mostInputs);
    setup.requireTypes({1}, kByteTypes);
    setup.requireTypes({2}, {Float32, Float16});
    setup.outputType(0, setup.inputType(2));
  }
};

class QGemm : public LoweredOperator {
 public:
  explicit QGemm(Setup& setup) : LoweredOperator(setup) {
    setup.arity(6, 9);
    setup.requireTypes({0, 3, 8}, kByteTypes);
    setup.requireTypes({1, 4, 7}, {Float32});
    setup.requireTypes({6}, {Int32});
    require(setup.hasInput(7) == setup.hasInput(8), "it needs both y_scale and y_zero_point, or neither");
    setup.outputType(0, setup.hasInput(8) ? setup.inputType(8) : Float32);
  }
};

class MatMulNBits : public LoweredOperator {
 public:
  explicit MatMulNBits(Setup& setup) : LoweredOperator(setup) {
    setup.arity(3, 6);
    setup.requireTypes({0, 2, 5}, {Float32, Float16});
    setup.requireTypes({1}, {UInt8});
    setup.requireTypes({3}, {UInt8, Float32, Float16});
    if (setup.hasInput(4)) unsupported("g_idx is not supported");
    const Attributes& attributes = setup.attributes();
    const int64_t bits = attributes.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8) unsupported("codes of {} bits are not supported", bits);
    for (const std::string_view name : {"K", "N", "block_size"}) {
      const int64_t value = attributes.integer(name);
      require(value > 0 && value <= limits::kElements, "{} cannot be {}", name, value);
    }
    const auto blockSize = static_cast<uint32_t>(attributes.integer("block_size"));
    require(blockSize >= 16 && std::has_single_bit(blockSize), "block_size cannot be {}", blockSize);
  }
};

// A float operator between dequantised inputs and a quantised result, which has the type of input `codes`.
class AroundFloats : public LoweredOperator {
 public:
  AroundFloats(Setup& setup, int codes, int mostInputs) : LoweredOperator(setup) {
    setup.arity(2, mostInputs);
    require(kByteTypes.contains(setup.inputType(codes)), "input {} must be int8 or uint8", codes);
    if (setup.attributes().flag("channels_last")) unsupported("channels_last is not supported");
    setup.outputType(0, setup.inputType(codes));
  }
};

constexpr OperatorEntry kOperators[] = {
    {"ConvInteger", create<OfIntegers>},
    {"MatMulInteger", create<OfIntegers>},
    {"QLinearConv", create<OfCodes, 9>},
    {"QLinearMatMul", create<OfCodes, 8>},
    {"com.microsoft.DynamicQuantizeMatMul", create<ToFloats, 3, 5>},
    {"com.microsoft.MatMulIntegerToFloat", create<ToFloats, 4, 7>},
    {"com.microsoft.MatMulNBits", create<MatMulNBits>},
    {"com.microsoft.QGemm", create<QGemm>},
    {"com.microsoft.QLinearAdd", create<AroundFloats, 0, 8>},
    {"com.microsoft.QLinearAveragePool", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearConcat", create<AroundFloats, 2, Setup::kAny>},
    {"com.microsoft.QLinearGlobalAveragePool", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearLeakyRelu", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearMul", create<AroundFloats, 0, 8>},
    {"com.microsoft.QLinearSigmoid", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearSoftmax", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearWhere", create<AroundFloats, 1, 9>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
