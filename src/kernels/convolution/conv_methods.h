#pragma once

#include "kernels/convolution/conv.h"

// The special methods that `convolve` chooses among. `zeros` is one pixel of padding.
namespace plateau::kernels {

int64_t depthwiseScratchBytes(const Convolution& conv);
void convolveDepthwise(const Convolution& conv, const float* zeros, std::byte* scratch);

// With more output channels in a group, a channels-last image is better left to the product's tile.
inline constexpr int kMostStagedOutputs = 4;
// Needs no scratch.
void convolveThin(const Convolution& conv);

bool suitsFrames(const Convolution& conv);
int64_t framesScratchBytes(const Convolution& conv);
void convolveFrames(const Convolution& conv, std::byte* scratch);

bool suitsWinograd(const Convolution& conv);
int64_t winogradScratchBytes(const Convolution& conv);
// Declines an input with a NaN or an infinity, which it would spread over whole tiles.
bool convolveWinograd(const Convolution& conv, const float* zeros, std::byte* scratch);

bool suitsLine(const Convolution& conv);
int64_t lineScratchBytes(const Convolution& conv);
// Declines a line that is too short, or too dilated for its length, to gain.
bool convolveLine(const Convolution& conv, std::byte* scratch);

}  // namespace plateau::kernels
