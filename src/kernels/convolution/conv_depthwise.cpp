// Depthwise convolution: a run of neighbouring output pixels at a time, four channels to a vector.
// Inputs are reached through a table of pointers, in which padding points at zeros, so borders need no
// code of their own.
#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Seven sums and five weights fit the registers, and the widths of common networks are multiples of 7.
constexpr int kRun = 7;
constexpr int kTaskWork = 32 * 1024;

constexpr int spanOf(int taps, int stride) { return (kRun - 1) * stride + taps; }

// A line is some taps along the width that share their input pixels: `span` pointers in the table.
struct Run {
  const float* const* table;
  const int* firstTaps;  // For each line.
  int lines;
  int pixels;
  int channels;
  int taps;
  const float* weights;
  const float* bias;
  const float* addend;
  float* output;
  Bounds bounds;

  const float* weightsOf(int channel) const {
    return weights + (channel & -kPanelWidth) * taps + (channel & (kPanelWidth - 1));
  }
};

template <int kTaps, int kStride>
void convolveVectors(const Run& run) {
  constexpr int kSpan = spanOf(kTaps, kStride);
  const int channels = run.channels;
  for (int channel = 0; channel + 4 <= channels; channel += 4) {
    F32x4 sums[kRun];
    std::fill_n(sums, kRun, run.bias != nullptr ? simd::load(run.bias + channel) : F32x4{});
    const float* weights = run.weightsOf(channel);
    const float* const* pixels = run.table;
#pragma nounroll
    for (int line = 0; line < run.lines; ++line, pixels += kSpan) {
      const float* lineWeights = weights + run.firstTaps[line] * kPanelWidth;
      F32x4 taps[kTaps];
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) taps[tap] = simd::load(lineWeights + tap * kPanelWidth);
#pragma unroll
      for (int x = 0; x < kSpan; ++x) {
        const F32x4 value = simd::load(pixels[x] + channel);
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) sums[i] = simd::multiplyAdd(value, taps[tap], sums[i]);
        }
      }
    }
    const int count = run.pixels;
    if (run.addend != nullptr) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < count) sums[i] += simd::load(run.addend + i * channels + channel);
      }
    }
    const Bounds bounds = run.bounds;
    float* output = run.output + channel;
#pragma unroll
    for (int i = 0; i < kRun; ++i, output += channels) {
      if (i == count) break;
      simd::store(output, bounds.apply(sums[i]));
    }
  }
}

// Chooses the kernel for a window. If there is none for its width and stride, each tap is treated as a line
// of its own.
struct Method {
  int taps;
  int stride;
  void (*convolveVectors)(const Run&);

  template <int kTaps, int kStride>
  static constexpr Method of() {
    return {kTaps, kStride, kernels::convolveVectors<kTaps, kStride>};
  }
  int span() const { return spanOf(taps, stride); }
};

Method methodFor(const WindowAxis& width) {
  static constexpr Method kSliding[] = {Method::of<3, 1>(), Method::of<3, 2>(), Method::of<5, 1>(),
                                        Method::of<5, 2>(), Method::of<7, 1>()};
  for (const Method& method : kSliding) {
    if (width.dilation == 1 && width.kernel == method.taps && width.stride == method.stride) return method;
  }
  return Method::of<1, 1>();
}

void convolveLastChannels(const Run& run, const Method& method) {
  for (int channel = run.channels & -4; channel < run.channels; ++channel) {
    for (int i = 0; i < run.pixels; ++i) {
      float sum = run.bias != nullptr ? run.bias[channel] : 0;
      for (int line = 0; line < run.lines; ++line) {
        const float* const* pixels = run.table + line * method.span() + i * method.stride;
        const float* weights = run.weightsOf(channel) + run.firstTaps[line] * kPanelWidth;
#pragma nounroll
        for (int tap = 0; tap < method.taps; ++tap) sum += pixels[tap][channel] * weights[tap * kPanelWidth];
      }
      const int offset = i * run.channels + channel;
      if (run.addend != nullptr) sum += run.addend[offset];
      run.output[offset] = run.bounds.apply(simd::splat(sum))[0];
    }
  }
}

int64_t threadBytes(const Convolution& conv) {
  return roundUp(int64_t{conv.window.taps()} * static_cast<int>(kRun * sizeof(float*) + sizeof(int)), 64);
}

class Depthwise {
 public:
  Depthwise(const Convolution& conv, const float* zeros)
      : conv_(conv), zeros_(zeros), method_(methodFor(conv.window.width)) {}

  // Output pixels from `x` up to `end` in one row.
  void convolveRow(int row, int x, int end, std::byte* scratch) const {
    const WindowAxis& width = conv_.window.width;
    auto* table = reinterpret_cast<const float**>(scratch);
    auto* firstTaps = reinterpret_cast<int*>(table + conv_.window.taps() * kRun);
    Run run{.table = table,
            .firstTaps = firstTaps,
            .channels = conv_.groups,
            .taps = conv_.window.taps(),
            .weights = reinterpret_cast<const float*>(conv_.weights.elements),
            .bias = conv_.epilogue.bias,
            .bounds = Bounds(conv_.epilogue.activation)};
    bool wasInterior = false;
    for (; x < end; x += run.pixels) {
      run.pixels = std::min(end - x, kRun);
      const bool isInterior =
          run.pixels == kRun && width.origin(x) >= 0 && width.endTap(x + kRun - 1) == width.kernel;
      if (isInterior && wasInterior) {
        const int step = kRun * width.stride * run.channels;
        for (int i = 0; i < run.lines * method_.span(); ++i) table[i] += step;
      } else {
        run.lines = fillTable(row, x, table, firstTaps);
      }
      wasInterior = isInterior;
      const int offset = (row * width.output + x) * run.channels;
      const Epilogue epilogue = shifted(conv_.epilogue, 0, offset);
      run.addend = epilogue.addend;
      run.output = conv_.output + offset;
      method_.convolveVectors(run);
      if (run.channels % 4 != 0) convolveLastChannels(run, method_);
      if (needsFinish(epilogue)) finish(epilogue, run.output, run.channels, run.pixels, run.channels);
    }
  }

 private:
  // Returns the number of lines. Those above or below the input are left out.
  int fillTable(int row, int x, const float** table, int* firstTaps) const {
    const auto& [depth, height, width] = conv_.window;
    const int y = row % height.output;
    const int z = row / height.output % depth.output;
    const int image = row / height.output / depth.output;
    const int step = method_.taps == 1 ? width.stride : 1;
    const int span = method_.span();
    int lines = 0;
    for (int kz = depth.firstTap(z), endZ = depth.endTap(z); kz < endZ; ++kz) {
      const int plane = image * depth.input + depth.origin(z) + kz * depth.dilation;
      for (int ky = height.firstTap(y), endY = height.endTap(y); ky < endY; ++ky) {
        const int inputRow = plane * height.input + height.origin(y) + ky * height.dilation;
        const float* line = conv_.input + inputRow * width.input * conv_.groups;
        for (int kx = 0; kx < width.kernel; kx += method_.taps) {
          firstTaps[lines++] = (kz * height.kernel + ky) * width.kernel + kx;
          int64_t at = width.origin(x) + kx * width.dilation;
          PLATEAU_PLAIN_LOOP
          for (int i = 0; i < span; ++i, at += step) {
            *table++ = at >= 0 && at < width.input ? line + static_cast<int>(at) * conv_.groups : zeros_;
          }
        }
      }
    }
    return lines;
  }

  const Convolution& conv_;
  const float* zeros_;
  Method method_;
};

}  // namespace

int64_t depthwiseScratchBytes(const Convolution& conv) { return threadBytes(conv) * threadCount(); }

void convolveDepthwise(const Convolution& conv, const float* zeros, std::byte* scratch) {
  const Depthwise depthwise(conv, zeros);
  const int width = conv.window.width.output;
  const int rows = conv.batch * conv.window.outputPixels() / width;
  // Rows are cut into pieces only if there are too few to share, as in a one-dimensional signal.
  const int64_t runWork = int64_t{kRun} * conv.groups * conv.window.taps();
  const int piece = rows >= 8 ? width : kRun * static_cast<int>(ceilDiv(kTaskWork, runWork));
  const int pieces = (width - 1) / piece + 1;
  const auto stride = static_cast<size_t>(threadBytes(conv));
  parallelFor(rows * pieces, [&](int task, int thread) {
    const int x = task % pieces * piece;
    depthwise.convolveRow(task / pieces, x, x + std::min(piece, width - x), scratch + thread * stride);
  });
}

}  // namespace plateau::kernels
