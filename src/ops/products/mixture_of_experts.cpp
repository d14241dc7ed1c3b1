// onnxruntime's MoE and QMoE. passes/expand/mixture_of_experts.cpp replaces them, so this only checks the
// node.
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class MixtureOfExperts : public LoweredOperator {
 public:
  MixtureOfExperts(Setup& setup, bool isQuantized) : LoweredOperator(setup) {
    const Attributes& attributes = setup.attributes();
    setup.arity(3, isQuantized ? 15 : 8);
    setup.requireTypes({0}, kFloatTypes);
    setup.computeIn({0, 1}, {DataType::Float32});
    for (const int input : isQuantized ? std::initializer_list<int>{3, 5, 6} : std::initializer_list<int>{4})
      require(setup.hasInput(input), "input {} is missing", input);
    for (const std::string_view name : {"use_sparse_mixer", "swiglu_limit_after_activation"}) {
      if (attributes.flag(name)) unsupported("{} is not supported", name);
    }
    setup.deferAttributes({"activation_alpha", "activation_beta", "activation_type", "k",
                           "normalize_routing_weights", "swiglu_fusion", "swiglu_limit"});
    if (!isQuantized) return;
    if (const std::string_view type = attributes.text("quant_type", "int"); type != "int")
      unsupported("the quant_type '{}' is not supported", type);
    if (attributes.integer("weights_prepacked", -1) == 1)
      unsupported("weights that are packed for a GPU are not supported");
    setup.deferAttributes(
        {"expert_weight_bits", "fc1_expert_weight_bits", "fc2_expert_weight_bits", "fc3_expert_weight_bits"});
    // The scales' shape tells the size of a block, and an exact product meets any accuracy level.
    setup.ignoreAttributes({"accuracy_level", "block_size"});
  }
};

constexpr OperatorEntry kOperators[] = {
    {"com.microsoft.MoE", create<MixtureOfExperts, false>},
    {"com.microsoft.QMoE", create<MixtureOfExperts, true>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
