#pragma once

#include "kernels/reduction/axis_split.h"

namespace plateau::kernels {

// Softmax, or its logarithm, of every line. `to` may be `from`.
void softmax(const float* from, float* to, const AxisSplit& split, bool logarithm);
void softmax(const double* from, double* to, const AxisSplit& split, bool logarithm);

// The parts of one row's softmax, on the calling thread. The search for the largest value skips NaN.
float largestOf(const float* row, int count);
// to[i] = exp(from[i] - shift). Returns their sum.
float exponentiate(const float* from, float* to, int count, float shift);

}  // namespace plateau::kernels
