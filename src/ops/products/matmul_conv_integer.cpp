// MatMulInteger, ConvInteger, MatMulIntegerToFloat and DynamicQuantizeMatMul. A pass replaces them with the
// operators of integer_product.cpp, so these classes only check the node and give its type.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

// MatMulInteger and ConvInteger.
class OfIntegers : public LoweredOperator {
 public:
  explicit OfIntegers(Setup& setup) : LoweredOperator(setup) {
    setup.arity(2, 4);
    setup.requireTypes(InputSet::all(), kByteTypes);
    setup.outputType(0, Int32);
    if (setup.op() == "ConvInteger")
      setup.deferAttributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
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

constexpr OperatorEntry kOperators[] = {
    {"ConvInteger", create<OfIntegers>},
    {"MatMulInteger", create<OfIntegers>},
    {"com.microsoft.DynamicQuantizeMatMul", create<ToFloats, 3, 5>},
    {"com.microsoft.MatMulIntegerToFloat", create<ToFloats, 4, 7>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
