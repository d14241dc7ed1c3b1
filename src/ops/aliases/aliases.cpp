// Operators that are formulas of other operators: ONNX's old experimental ones, and some of onnxruntime's.
// This only checks a node's arity and gives its types. passes/expand/ has the formulas, whose operators check
// the rest.
#include <algorithm>
#include <ranges>

#include "ops/elementwise/elementwise.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

struct Alias {
  std::string_view op;
  int leastInputs;
  int mostInputs;
  std::string_view attributes;      // Separated by spaces.
  TypeSet types = kFloatTypes;      // Of input 0.
  DataType outputType = Undefined;  // Where it is not that of input 0.
  int mostOutputs = 1;
};

constexpr TypeSet kAnyType = kNumberTypes | TypeSet{Bool, String};

constexpr Alias kAliases[] = {
    // passes/expand/experimental.cpp
    {"Affine", 1, 1, "alpha beta"},
    {"Crop", 1, 1, "border scale"},
    {"DynamicSlice", 3, 4, "", kAnyType},
    {"ImageScaler", 1, 1, "bias scale"},
    {"ParametricSoftplus", 1, 1, "alpha beta"},
    {"Scale", 1, 1, "scale"},
    {"ScaledTanh", 1, 1, "alpha beta"},
    // passes/expand/microsoft_aliases.cpp
    {"com.microsoft.CDist", 2, 2, "metric"},
    {"com.microsoft.ExpandDims", 2, 2, "", kAnyType},
    {"com.microsoft.FusedGemm", 2, 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"com.microsoft.GatedAdd", 3, 4, ""},
    {"com.microsoft.GatedRMSNorm", 3, 3, "activation epsilon"},
    {"com.microsoft.GatherND", 2, 2, "", kAnyType},
    {"com.microsoft.GridSample", 2, 2, "align_corners mode padding_mode"},
    {"com.microsoft.LinearAttentionGate", 3, 4, "", kFloatTypes, Undefined, 2},
    {"com.microsoft.MatMulInteger16", 2, 2, "", {Int16, UInt16}, Int32},
    {"com.microsoft.Pad", 2, 3, "mode"},
    {"com.microsoft.Range", 2, 3, "", kNumberTypes},
    {"com.microsoft.ScaledSiLU", 1, 2, "alpha"},
    {"com.microsoft.TransposeMatMul", 2, 2, "alpha transA transB"},
    {"com.microsoft.Trilu", 1, 2, "upper", kAnyType},
    // passes/expand/channels_last.cpp
    {"com.microsoft.NhwcMaxPool", 1, 1, "auto_pad ceil_mode dilations kernel_shape pads strides", kByteTypes},
};

class AliasOperator : public LoweredOperator {
 public:
  explicit AliasOperator(Setup& setup) : LoweredOperator(setup) {
    const Alias& alias = *std::ranges::find(kAliases, setup.op(), &Alias::op);
    setup.arity(alias.leastInputs, alias.mostInputs, 1, alias.mostOutputs);
    setup.requireTypes({0}, alias.types);
    for (const auto name : std::views::split(alias.attributes, ' '))
      setup.deferAttributes({std::string_view(name)});
    if (alias.outputType != Undefined) setup.outputType(0, alias.outputType);
  }
};

constexpr auto kOperators = entriesFor<AliasOperator>(kAliases);
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
