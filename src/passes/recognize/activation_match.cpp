#include "passes/recognize/activation_match.h"

#include <limits>

#include "passes/framework/rewriter.h"

namespace plateau {

std::optional<kernels::Activation> matchActivation(const Node& node) {
  if (node.input(0) == nullptr || node.input(0)->type != DataType::Float32) return std::nullopt;
  if (node.op != "Clip") return activationOf(node.op, node.attributes);

  const auto bound = [&](int input, const char* name, float fallback) -> std::optional<double> {
    if (node.opset < 11) return node.attributes.real(name, fallback);
    return node.input(input) != nullptr ? Rewriter::knownScalar(node.input(input)) : fallback;
  };
  const auto low = bound(1, "min", std::numeric_limits<float>::lowest());
  const auto high = bound(2, "max", std::numeric_limits<float>::max());
  if (!low || !high) return std::nullopt;
  return kernels::Activation{kernels::Activation::Kind::Clip, static_cast<float>(*low),
                             static_cast<float>(*high)};
}

}  // namespace plateau
