// The fused transformer operators as onnxruntime's quantiser writes them. passes/expand/microsoft_aliases.cpp
// replaces them, so these classes only check the node and give its types.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

class QAttention : public LoweredOperator {
 public:
  explicit QAttention(Setup& setup) : LoweredOperator(setup) {
    setup.arity(5, 9, 1, 2);
    setup.requireTypes({0, 1}, kByteTypes);
    setup.deferAttributes({"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
                           "scale", "unidirectional"});
    for (const int output : {0, 1}) setup.outputType(output, setup.inputType(2));
  }
};

class QEmbedLayerNorm : public LoweredOperator {
 public:
  explicit QEmbedLayerNorm(Setup& setup) : LoweredOperator(setup) {
    setup.arity(1, 18, 1, 2);
    // The segments' ids, table, scale and zero point go together, and the mask is optional.
    constexpr InputSet kOfSegments{1, 4, 10, 15};
    for (int input = 0; input < 18; ++input) {
      const bool isNeeded = kOfSegments.contains(input) ? setup.hasInput(1) : input != 7;
      require(!isNeeded || setup.hasInput(input), "input {} is missing", input);
    }
    setup.requireTypes({0, 1, 7}, {Int32});
    setup.requireTypes({2, 3, 4, 5, 6}, kByteTypes);
    setup.requireTypes({8, 9, 10, 11, 12}, {Float32});
    setup.deferAttributes({"epsilon"});
    setup.outputType(0, Float32);
  }
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.QAttention", create<QAttention>},
    {"com.microsoft.QEmbedLayerNormalization", create<QEmbedLayerNorm>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
