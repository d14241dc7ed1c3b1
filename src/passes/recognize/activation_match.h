#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/elementwise/activation_attributes.h"

namespace plateau {

// The Activation that `node` applies to its input 0, if that is float32 and nothing else varies.
std::optional<kernels::Activation> matchActivation(const Node& node);

}  // namespace plateau
