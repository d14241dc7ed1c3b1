// QGemm and the QLinear operators, which take 8-bit codes and give them. Passes replace them all, so these
// classes only check the node and give its type.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

// QLinearMatMul and QLinearConv.
class OfCodes : public LoweredOperator {
 public:
  OfCodes(Setup& setup, int mostInputs) : LoweredOperator(setup) {
    setup.arity(8, mostInputs);
    if (setup.op() == "com.microsoft.QLinearConv") setup.deferAttributes({"channels_last"});
    if (setup.op().ends_with("Conv"))
      setup.deferAttributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
    setup.requireTypes({0, 3, 7}, kByteTypes);
    setup.outputType(0, setup.inputType(7));
  }
};

class QGemm : public LoweredOperator {
 public:
  explicit QGemm(Setup& setup) : LoweredOperator(setup) {
    setup.arity(6, 9);
    setup.deferAttributes({"alpha", "transA", "transB"});
    setup.requireTypes({0, 3, 8}, kByteTypes);
    setup.requireTypes({1, 4, 7}, {Float32});
    setup.requireTypes({6}, {Int32});
    require(setup.hasInput(7) == setup.hasInput(8), "it needs both y_scale and y_zero_point, or neither");
    setup.outputType(0, setup.hasInput(8) ? setup.inputType(8) : Float32);
  }
};

// A float operator between dequantised inputs and a quantised result, which has the type of input `codes`.
class AroundFloats : public LoweredOperator {
 public:
  AroundFloats(Setup& setup, int codes, int mostInputs) : LoweredOperator(setup) {
    setup.arity(2, mostInputs);
    require(kByteTypes.contains(setup.inputType(codes)), "input {} must be int8 or uint8", codes);
    setup.outputType(0, setup.inputType(codes));
    const std::string_view op = setup.op();
    if (op.ends_with("Pool")) setup.deferAttributes({"channels_last"});
    if (op.ends_with("LeakyRelu")) setup.deferAttributes({"alpha"});
    if (op.ends_with("Concat")) setup.deferAttributes({"axis"});
    if (op.ends_with("Softmax")) setup.deferAttributes({"axis", "opset"});
    if (op.ends_with("QLinearAveragePool"))
      setup.deferAttributes(
          {"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"});
  }
};

constexpr OperatorEntry kOperators[] = {
    {"QLinearConv", create<OfCodes, 9>},
    {"QLinearMatMul", create<OfCodes, 8>},
    {"com.microsoft.QGemm", create<QGemm>},
    {"com.microsoft.QLinearAdd", create<AroundFloats, 0, 8>},
    {"com.microsoft.QLinearAveragePool", create<AroundFloats, 0, 5>},
    {"com.microsoft.QLinearConcat", create<AroundFloats, 2, Setup::kAny>},
    {"com.microsoft.QLinearConv", create<OfCodes, 9>},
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
