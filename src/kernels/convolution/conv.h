#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/convolution/window.h"
#include "kernels/products/gemm.h"

namespace plateau::kernels {

// A convolution or its transpose, between dense channels-last images.
struct Convolution {
  Window3d window;
  bool transposed = false;
  int batch = 0;
  int groups = 1;
  // Of one group.
  int inputChannels = 0;
  int outputChannels = 0;

  const float* input = nullptr;
  // Each group's panels in turn, with tap * inputChannels + channel as the depth. A depthwise
  // convolution has the panels of one matrix, with a row for each tap and a column for each group.
  const void* weights = nullptr;
  bool weightsAreHalves = false;  // Never if depthwise.
  // Makes the panels from `weights` as they are needed. Only with one group, and never if depthwise.
  Panels::Supplier supplier = nullptr;
  float* output = nullptr;
  Epilogue epilogue;

  bool isDepthwise() const { return !transposed && inputChannels == 1 && outputChannels == 1; }
  bool suppliesPanels() const { return weightsAreHalves || supplier != nullptr; }
  int depth() const { return window.taps() * inputChannels; }
  int inputStride() const { return groups * inputChannels; }
  int outputStride() const { return groups * outputChannels; }
};

// For all threads together. It reads no pointers.
int64_t convolutionScratchBytes(const Convolution& conv);
void convolve(const Convolution& conv, std::byte* scratch);

}  // namespace plateau::kernels
