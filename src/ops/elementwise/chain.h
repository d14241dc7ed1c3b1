#pragma once

#include <string_view>
#include <vector>

#include "graph/attributes.h"
#include "kernels/elementwise/elementwise.h"

// Several float32 elementwise operators as one, which passes over memory once.
namespace plateau {

inline constexpr std::string_view kChainOperator = "plateau.Elementwise";

// In a chain's steps, an operand below this is an input of the node, and this is the first step's result.
inline constexpr int kFirstChainResult = kernels::kMostStepInputs;

// A step of one operand names it twice. Each result but the last is read by exactly one later step.
Attributes chainAttributes(const std::vector<kernels::ElementStep>& steps);
std::vector<kernels::ElementStep> chainSteps(const Attributes& attributes);

}  // namespace plateau
