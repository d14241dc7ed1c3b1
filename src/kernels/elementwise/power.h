#pragma once

#include "kernels/elementwise/elementwise.h"

namespace plateau::kernels {

// The ElementLoop of Pow for two float32 operands. A power that a float can hold exactly, such as 10^3, is
// exact.
void powerOfFloats(const void* bases, const void* exponents, const void* unused, void* results, int count,
                   const ElementStep& step);

}  // namespace plateau::kernels
