#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/convolution/window.h"
#include "kernels/products/weight_format.h"

namespace plateau::kernels {

// A convolution along one axis may be computed in tiles, whose rounding depends on where they fall. A deep
// network magnifies that, so a part of such a convolution keeps the tiles of the whole.
struct PartOfLine {
  bool isTiled;
  // The outputs of its first tiles that lie before the part.
  int skipped;
};

// A convolution or its transpose, between dense channels-last images.
struct Convolution {
  Window3d window;
  bool transposed = false;
  // The input, the output and the addends are channels-first instead. Only if isThin.
  bool isPlanar = false;
  int batch = 0;
  int groups = 1;
  // Of one group.
  int inputChannels = 0;
  int outputChannels = 0;
  std::optional<PartOfLine> part;

  const float* input = nullptr;
  // The first group's matrix, with tap * inputChannels + channel as the depth. The other groups' follow it,
  // which a format with scales does not allow. A depthwise convolution has one float32 matrix instead, with a
  // row for each tap and a column for each group.
  PackedMatrix weights;
  float* output = nullptr;
  Epilogue epilogue;

  bool isDepthwise() const { return !transposed && inputChannels == 1 && outputChannels == 1; }
  bool suppliesPanels() const { return weights.format->unpack != nullptr; }
  int depth() const { return window.taps() * inputChannels; }
  int inputStride() const { return groups * inputChannels; }
  int outputStride() const { return groups * outputChannels; }
};

// Whether it has so few output channels in a group that it can run on planar images too. It reads none of the
// arrays.
bool isThin(const Convolution& conv);

// For the outputs from `begin` on, along the width. It reads none of the arrays.
PartOfLine partOfLine(const Convolution& whole, int begin);

// How many more inputs than its windows have a part needs along the width, to fill the tiles at its ends. It
// does not depend on the size of the input, and reads none of the arrays.
struct Margins {
  int before = 0;
  int after = 0;
};
Margins lineMargins(const Convolution& whole);

// For all threads together. It reads none of the arrays.
int64_t convolutionScratchBytes(const Convolution& conv);
void convolve(const Convolution& conv, std::byte* scratch);

}  // namespace plateau::kernels
