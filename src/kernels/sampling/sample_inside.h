#pragma once

#include <cstdint>

#include "kernels/sampling/sample.h"

namespace plateau::kernels {

inline constexpr int kMostInsidePoints = 1024;

// Linear samples of one channels-first image, at up to kMostInsidePoints points. It computes those whose four
// pixels are all in the image, lists the others in `rest`, and returns how many those are. Their outputs are
// left with any value.
int sampleInside(const GridSample& sample, const float* image, const float* grid, int count, float* output,
                 uint16_t* rest);

}  // namespace plateau::kernels
