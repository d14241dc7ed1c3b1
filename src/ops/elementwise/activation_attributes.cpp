#include "ops/elementwise/activation_attributes.h"

namespace plateau {

using kernels::Activation;

std::optional<Activation> activationOf(std::string_view op, const Attributes& attributes) {
  using enum Activation::Kind;
  if (op == "Relu") return Activation{Relu};
  if (op == "LeakyRelu") return Activation{LeakyRelu, attributes.real("alpha", 0.01F)};
  if (op == "HardSigmoid") {
    return Activation{HardSigmoid, attributes.real("alpha", 0.2F), attributes.real("beta", 0.5F)};
  }
  if (op == "HardSwish") return Activation{HardSwish, 1.0F / 6, 0.5F};
  if (op == "Sigmoid") return Activation{Sigmoid};
  if (op == "Tanh") return Activation{Tanh};
  if (op == "Swish") return Activation{Silu, attributes.real("alpha", 1)};
  if (op == "com.microsoft.QuickGelu") return Activation{Silu, attributes.real("alpha", 1.702F)};
  if (op == "com.microsoft.Gelu") return Activation{Gelu};
  if (op == "Gelu")
    return Activation{attributes.choice("approximate", {"none", "tanh"}) == 0 ? Gelu : GeluTanh};
  return std::nullopt;
}

void setActivation(Attributes& attributes, Activation activation) {
  attributes.set({"activation_kind", static_cast<int>(activation.kind)});
  attributes.set({"activation_alpha", activation.alpha});
  attributes.set({"activation_beta", activation.beta});
}

Activation getActivation(const Attributes& attributes) {
  return {static_cast<Activation::Kind>(attributes.integer("activation_kind", 0)),
          attributes.real("activation_alpha", 0), attributes.real("activation_beta", 0)};
}

}  // namespace plateau
