#pragma once

namespace plateau::kernels {

// to[i * stride] = start + i * step, computed in float64 and then rounded.
void writeRamp(double start, double step, int count, int stride, float* to);

// The same for two ramps, whose values alternate in `to`.
void writeRampPairs(const double* starts, const double* steps, int count, float* to);

}  // namespace plateau::kernels
