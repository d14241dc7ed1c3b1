#pragma once

#include "kernels/elementwise/elementwise.h"
#include "symbolic/symbolic_tensor.h"

namespace plateau {

// What a step gives for operands of that type. It covers the functions that exporters make shapes with,
// and any other gives an unknown number. A function of one operand ignores `b`.
Expr applySymbolically(const kernels::ElementStep& step, DataType type, const Expr& a, const Expr& b);

}  // namespace plateau
