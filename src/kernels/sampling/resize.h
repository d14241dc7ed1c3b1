#pragma once

#include <cstddef>
#include <cstdint>

#include "core/limits.h"

namespace plateau::kernels {

// One input position's share in an output position.
struct ResizeTap {
  // As the first tap's index: the output lies outside the input and takes the fill value.
  static constexpr int32_t kOutside = -1;

  int32_t index;
  float weight;
};

struct ResizeAxis {
  int inputSize;
  int outputSize;
  int tapsPerOutput;
  const ResizeTap* taps;
};

// A dense tensor, seen as one or more axes that are resampled (outermost first), and innermost a run of
// `inner` elements that stay together, such as a pixel's channels. A row is the last axis with those runs.
struct Resize {
  int rank;
  ResizeAxis axes[limits::kRank];
  int inner;
};

// Every axis has one tap for each output. `fill` is one element.
void resizeNearest(const Resize& resize, int elementSize, const std::byte* input, const void* fill,
                   std::byte* output);

// `rows` has room for one input row for each thread. For float and double.
template <typename T>
void resizeBlended(const Resize& resize, const T* input, T fill, T* rows, T* output);

}  // namespace plateau::kernels
