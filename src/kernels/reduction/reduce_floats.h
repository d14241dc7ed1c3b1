#pragma once

#include "kernels/reduction/reduce.h"

namespace plateau::kernels {

// `reduce` for float32, and any reduction but Lp.
void reduceFloats(Reduction reduction, const float* input, float* output, AxisSplit split);

}  // namespace plateau::kernels
