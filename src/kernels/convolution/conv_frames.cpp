// A transposed convolution with a large window and few output channels, such as an inverse STFT. Its own
// columns would leave most of the product's tile empty. So the taps are made columns too: a product gives
// each input pixel's whole frame of outputs, and the frames are added up where they overlap.
#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// The frames of one product should stay in the second-level cache.
constexpr int64_t kStripFloats = 32 * 1024;
// Whole tiles, in either kernel set.
constexpr int64_t kLeastStripFrames = 12;

int64_t frameFloats(const Convolution& conv) { return int64_t{conv.window.taps()} * conv.outputChannels; }

int64_t stripFrames(const Convolution& conv) {
  return std::clamp<int64_t>(kStripFloats / frameFloats(conv) / kLeastStripFrames, 1, 16) * kLeastStripFrames;
}

// From one panel of [tap, input channel] by output channel, to panels of input channel by [tap, output
// channel].
void rearrangeWeights(const Convolution& conv, float* panels) {
  const auto* weights = reinterpret_cast<const float*>(conv.weights.elements);
  const int depth = conv.inputChannels;
  const auto columns = static_cast<int>(frameFloats(conv));
  PLATEAU_PLAIN_LOOP
  for (int first = 0; first < columns; first += kPanelWidth) {
    const float* from[kPanelWidth];
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < kPanelWidth; ++i) {
      // The last panel's spare columns repeat the last one, and are never stored.
      const int column = std::min(first + i, columns - 1);
      from[i] = weights + column / conv.outputChannels * depth * kPanelWidth + column % conv.outputChannels;
    }
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < depth; ++k, panels += kPanelWidth) {
      for (int i = 0; i < kPanelWidth; ++i) panels[i] = from[i][k * kPanelWidth];
    }
  }
}

// The same axis as a plain convolution has it, from the output to the input.
WindowAxis reversed(WindowAxis axis) {
  std::swap(axis.input, axis.output);
  return axis;
}

void addFrame(const Convolution& conv, int pixel, const float* frame) {
  const WindowAxis deep = reversed(conv.window.depth);
  const WindowAxis high = reversed(conv.window.height);
  const WindowAxis wide = reversed(conv.window.width);
  const int channels = conv.outputChannels;
  const int x = pixel % wide.output;
  const int y = pixel / wide.output % high.output;
  const int plane = pixel / wide.output / high.output;
  const int z = plane % deep.output;
  const int firstX = wide.firstTap(x);
  const int endX = wide.endTap(x);
  // Neighbouring taps reach neighbouring outputs, unless they are dilated.
  const int joined = wide.dilation == 1 ? endX - firstX : 1;
  for (int kz = deep.firstTap(z), endZ = deep.endTap(z); kz < endZ; ++kz) {
    const int slice = plane / deep.output * deep.input + deep.origin(z) + kz * deep.dilation;
    for (int ky = high.firstTap(y), endY = high.endTap(y); ky < endY; ++ky) {
      const int line = slice * high.input + high.origin(y) + ky * high.dilation;
      PLATEAU_PLAIN_LOOP
      for (int kx = firstX; kx < endX; kx += joined) {
        addTo(conv.output + (line * wide.input + (wide.origin(x) + kx * wide.dilation)) * channels,
              frame + ((kz * high.kernel + ky) * wide.kernel + kx) * channels, joined * channels);
      }
    }
  }
}

// The output starts as the bias and the addend, which may be the output itself.
void startOutput(const Convolution& conv, int count) {
  const Epilogue& epilogue = conv.epilogue;
  const int channels = conv.outputChannels;
  if (epilogue.addend == nullptr) {
    std::fill_n(conv.output, count, 0.0F);
  } else if (epilogue.addend != conv.output) {
    std::copy_n(epilogue.addend, count, conv.output);
  }
  for (int channel = 0; epilogue.bias != nullptr && channel < channels; ++channel) {
    const float bias = epilogue.bias[channel];
    PLATEAU_PLAIN_LOOP
    for (int i = channel; i < count; i += channels) conv.output[i] += bias;
  }
}

}  // namespace

bool suitsFrames(const Convolution& conv) {
  return conv.transposed && conv.groups == 1 && conv.inputChannels > 0 && conv.outputChannels > 0 &&
         conv.outputChannels <= kMostStagedOutputs && !conv.suppliesPanels() && !isThin(conv);
}

int64_t framesScratchBytes(const Convolution& conv) {
  return (packedCount(conv.inputChannels, frameFloats(conv)) + stripFrames(conv) * frameFloats(conv)) * 4;
}

void convolveFrames(const Convolution& conv, std::byte* scratch) {
  const int depth = conv.inputChannels;
  const auto columns = static_cast<int>(frameFloats(conv));
  const auto strip = static_cast<int>(stripFrames(conv));
  auto* panels = reinterpret_cast<float*>(scratch);
  float* frames = panels + packedCount(depth, columns);
  rearrangeWeights(conv, panels);

  const int outputPixels = conv.batch * conv.window.outputPixels();
  const int count = outputPixels * conv.outputChannels;
  startOutput(conv, count);
  for (int first = 0, left = conv.batch * conv.window.inputPixels(); left > 0;) {
    const int rows = std::min(strip, left);
    gemm({rows, columns, depth, conv.input + first * depth, depth, Panels::packed(panels), frames, columns});
    PLATEAU_PLAIN_LOOP
    for (int row = 0; row < rows; ++row) addFrame(conv, first + row, frames + row * columns);
    first += rows;
    left -= rows;
  }
  const Activation& activation = conv.epilogue.activation;
  if (activation.isClamp() && activation.kind != Activation::Kind::None)
    activate(activation, conv.output, conv.output, count);
  finish(conv.epilogue, conv.output, conv.outputChannels, outputPixels, conv.outputChannels);
}

}  // namespace plateau::kernels
