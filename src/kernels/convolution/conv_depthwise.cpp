// Depthwise convolution: a run of neighbouring output pixels at a time, four channels to a vector.
// Inputs are reached through a table of pointers, in which padding points at zeros, so borders need no
// code of their own.
#include <algorithm>
#include <cmath>

#include "kernels/convolution/conv_methods.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Seven sums and five weights fit the registers, and the widths of common networks are multiples of 7.
constexpr int kRun = 7;
// Narrow runs are finished several at a time, while they still fit the first-level cache.
constexpr int kFinishElements = 1024;
constexpr int kTaskWork = 32 * 1024;

constexpr int spanOf(int taps, int stride) { return (kRun - 1) * stride + taps; }

// A line is some taps along the width that share their input pixels. In the table it has a pointer to its
// first tap's weights, and then `span` pointers to pixels.
struct Run {
  const float* const* table;
  const float* const* tableEnd;
  int shift;  // From the table's pixels to this run's.
  int pixels;
  int channels;
  int taps;
  const float* bias;
  const float* addend;
  float* output;
  Bounds bounds;

  int weightOffset(int channel) const {
    return (channel & -kPanelWidth) * taps + (channel & (kPanelWidth - 1));
  }
};

template <int kTaps, int kStride>
void convolveVectors(const Run& run) {
  constexpr int kSpan = spanOf(kTaps, kStride);
  const int channels = run.channels;
  const bool isPlain = run.pixels == kRun && run.addend == nullptr;
  const bool isBounded = run.bounds.lowest != -INFINITY || run.bounds.highest != INFINITY;
  for (int channel = 0; channel + 4 <= channels; channel += 4) {
    F32x4 sums[kRun];
    std::fill_n(sums, kRun, run.bias != nullptr ? simd::load(run.bias + channel) : F32x4{});
    const int weightOffset = run.weightOffset(channel);
    int pixelOffset = run.shift + channel;
    simd::pin(pixelOffset);
#pragma nounroll
    for (const float* const* line = run.table; line != run.tableEnd; line += 1 + kSpan) {
      simd::pin(line);
      const float* weights = line[0] + weightOffset;
      F32x4 taps[kTaps];
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) taps[tap] = simd::load(weights + tap * kPanelWidth);
#pragma unroll
      for (int x = 0; x < kSpan; ++x) {
        const F32x4 value = simd::load(line[1 + x] + pixelOffset);
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          const int tap = x - i * kStride;
          if (tap >= 0 && tap < kTaps) simd::pin(sums[i] = simd::multiplyAdd(value, taps[tap], sums[i]));
        }
      }
    }
    const Bounds bounds = run.bounds;
    float* output = run.output + channel;
    if (isPlain) {
      if (isBounded) {
        for (F32x4& sum : sums) sum = bounds.apply(sum);
      }
#pragma unroll
      for (const F32x4 sum : sums) {
        simd::store(output, sum);
        simd::pin(output += channels);
      }
      continue;
    }
    const int count = run.pixels;
    const float* addend = run.addend;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (addend != nullptr) sums[i] += simd::load(addend + (output - run.output));
      simd::store(output, bounds.apply(sums[i]));
      if (i + 1 == count) break;
      simd::pin(output += channels);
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
      for (const float* const* line = run.table; line != run.tableEnd; line += 1 + method.span()) {
        const float* const* pixels = line + 1 + i * method.stride;
        const float* weights = line[0] + run.weightOffset(channel);
#pragma nounroll
        for (int tap = 0; tap < method.taps; ++tap)
          sum += pixels[tap][run.shift + channel] * weights[tap * kPanelWidth];
      }
      const int offset = i * run.channels + channel;
      if (run.addend != nullptr) sum += run.addend[offset];
      run.output[offset] = run.bounds.apply(simd::splat(sum))[0];
    }
  }
}

int64_t threadBytes(const Convolution& conv) {
  return roundUp(int64_t{conv.window.taps()} * static_cast<int>((1 + kRun) * sizeof(float*)), 64);
}

class Depthwise {
 public:
  Depthwise(const Convolution& conv, const float* zeros)
      : conv_(conv), zeros_(zeros), method_(methodFor(conv.window.width)) {}

  // Output pixels from `x` up to `end` in one row.
  void convolveRow(int row, int x, int end, std::byte* scratch) const {
    const WindowAxis& width = conv_.window.width;
    auto* table = reinterpret_cast<const float**>(scratch);
    Run run{.table = table,
            .channels = conv_.groups,
            .taps = conv_.window.taps(),
            .bias = conv_.epilogue.bias,
            .bounds = Bounds(conv_.epilogue.activation)};
    const Epilogue& epilogue = conv_.epilogue;
    const bool finishes = needsFinish(epilogue);
    bool wasInterior = false;
    for (int finished = x; x < end; x += run.pixels) {
      run.pixels = std::min(end - x, kRun);
      const bool isInterior =
          run.pixels == kRun && width.origin(x) >= 0 && width.endTap(x + kRun - 1) == width.kernel;
      if (isInterior && wasInterior) {
        run.shift += kRun * width.stride * run.channels;
      } else {
        run.tableEnd = fillTable(row, x, table);
        run.shift = 0;
      }
      wasInterior = isInterior;
      const int offset = (row * width.output + x) * run.channels;
      run.addend = epilogue.addend != nullptr ? epilogue.addend + offset : nullptr;
      run.output = conv_.output + offset;
      method_.convolveVectors(run);
      if (run.channels % 4 != 0) convolveLastChannels(run, method_);
      const int pixels = x + run.pixels - finished;
      if (finishes && (finished + pixels == end || pixels * run.channels >= kFinishElements)) {
        const int first = (row * width.output + finished) * run.channels;
        finish(shifted(epilogue, 0, first), conv_.output + first, run.channels, pixels, run.channels);
        finished += pixels;
      }
    }
  }

 private:
  // Returns the table's end. Lines above or below the input are left out.
  const float** fillTable(int row, int x, const float** table) const {
    const auto& [depth, height, width] = conv_.window;
    const int y = row % height.output;
    const int z = row / height.output % depth.output;
    const int image = row / height.output / depth.output;
    const int step = method_.taps == 1 ? width.stride : 1;
    const int span = method_.span();
    const auto* weights = reinterpret_cast<const float*>(conv_.weights.elements);
    for (int kz = depth.firstTap(z), endZ = depth.endTap(z); kz < endZ; ++kz) {
      const int plane = image * depth.input + depth.origin(z) + kz * depth.dilation;
      for (int ky = height.firstTap(y), endY = height.endTap(y); ky < endY; ++ky) {
        const int inputRow = plane * height.input + height.origin(y) + ky * height.dilation;
        const float* line = conv_.input + inputRow * width.input * conv_.groups;
        for (int kx = 0; kx < width.kernel; kx += method_.taps) {
          *table++ = weights + ((kz * height.kernel + ky) * width.kernel + kx) * kPanelWidth;
          int64_t at = width.origin(x) + kx * width.dilation;
          PLATEAU_PLAIN_LOOP
          for (int i = 0; i < span; ++i, at += step) {
            *table++ = at >= 0 && at < width.input ? line + static_cast<int>(at) * conv_.groups : zeros_;
          }
        }
      }
    }
    return table;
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
