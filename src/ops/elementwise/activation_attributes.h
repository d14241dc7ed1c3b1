#pragma once

#include <optional>
#include <string_view>

#include "graph/attributes.h"
#include "kernels/elementwise/activation.h"

namespace plateau {

// What the operator `op` does to its input, if its attributes alone say so and it is an Activation.
// Clip is not among them, as its bounds may be inputs.
std::optional<kernels::Activation> activationOf(std::string_view op, const Attributes& attributes);

// How our own operators carry a fused activation. Without one, the result is of Kind::None.
void setActivation(Attributes& attributes, kernels::Activation activation);
kernels::Activation getActivation(const Attributes& attributes);

}  // namespace plateau
