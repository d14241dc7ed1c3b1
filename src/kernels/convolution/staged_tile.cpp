#include "kernels/convolution/staged_tile.h"

#include <algorithm>
#include <cstdint>

#include "core/shape.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kLargestStride = 32;

int floorDiv(int64_t value, int step) {
  return static_cast<int>((value < 0 ? value - step + 1 : value) / step);
}

// Sizes of at most `most` that share `total` evenly.
int evenPart(int total, int most) { return static_cast<int>(ceilDiv(total, ceilDiv(total, most))); }

[[gnu::always_inline]] inline void copyChannel(const float* from, int step, float* to, int count) {
  int i = 0;
  if (step == 1 && count >= 4) {
    PLATEAU_PLAIN_LOOP
    for (; i + 8 <= count; i += 8) {
      simd::store(to + i, simd::load(from + i));
      simd::store(to + i + 4, simd::load(from + i + 4));
    }
    if (i + 4 < count) simd::store(to + i, simd::load(from + i));
    return simd::store(to + count - 4, simd::load(from + count - 4));
  }
  if (step == 2) {
    PLATEAU_PLAIN_LOOP
    for (; i + 4 <= count; i += 4)
      simd::store(to + i, __builtin_shufflevector(simd::load(from + 2 * i), simd::load(from + 2 * i + 3), 0,
                                                  2, 5, 7));
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) to[i] = from[i * step];
}

[[gnu::always_inline]] inline void copyFourChannels(const float* from, int step, float* to, int spacing,
                                                    int count) {
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (; i + 4 <= count; i += 4) {
    F32x4 square[4];
    for (int pixel = 0; pixel < 4; ++pixel) square[pixel] = simd::load(from + (i + pixel) * step);
    simd::transpose(square[0], square[1], square[2], square[3]);
    for (int channel = 0; channel < 4; ++channel) simd::store(to + channel * spacing + i, square[channel]);
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) {
    for (int channel = 0; channel < 4; ++channel) to[channel * spacing + i] = from[i * step + channel];
  }
}

}  // namespace

StagedAxis::StagedAxis(const WindowAxis& window, bool transposed)
    : window(window), transposed(transposed), positions(window.output), firstInput(-window.pad) {
  const int reach = (window.kernel - 1) * window.dilation;
  halo = reach / window.stride;
  if (!transposed) {
    inputPhases = std::min(window.stride - 1, reach) + 1;
    inputStep = window.stride;
    return;
  }
  const int first = floorDiv(window.pad, window.stride);
  positions = floorDiv(int64_t{window.output} - 1 + window.pad, window.stride) - first + 1;
  outputPhases = window.stride;
  firstInput = first - halo;
  firstOutput = static_cast<int>(int64_t{first} * window.stride - window.pad);
}

StagedTiles::StagedTiles(const Window3d& window, bool transposed, int inputFloats, int outputFloats)
    : y(window.height, transposed), x(window.width, transposed) {
  const bool isFlat = window.depth.input == 1 && window.depth.isIdentity();
  if (!isFlat || std::max(y.window.stride, x.window.stride) > kLargestStride) return;
  // The positions that there is room for in each phase.
  const int room = std::min((inputFloats - kStagedRun) / (y.inputPhases * x.inputPhases),
                            outputFloats / (y.outputPhases * x.outputPhases) / kStagedRun * kStagedRun);
  if (y.halo >= room || x.halo >= room) return;
  const auto widthFor = [&](int rows) { return room / (rows + y.halo) - x.halo; };
  // A tile that is narrower than its halo would mostly compute positions that are dropped.
  const int leastWidth = std::max(kStagedRun, x.halo);
  if (widthFor(1) < leastWidth) return;
  // Several rows share the staging of the halo above and below them.
  const int wantedRows = std::clamp(y.positions, 1, 3 * y.halo + 1);
  columns_ = evenPart(std::max(x.positions, 1), std::max(widthFor(wantedRows), leastWidth));
  rows_ = evenPart(std::max(y.positions, 1), room / pitch() - y.halo);
  across_ = static_cast<int>(ceilDiv(x.positions, columns_));
}

StagedTiles::Tile StagedTiles::tile(int index) const {
  const int top = index / across_ * rows_;
  const int left = index % across_ * columns_;
  return {top, left, std::min(rows_, y.positions - top), std::min(columns_, x.positions - left)};
}

int StagedTiles::runLength(const Tile& tile) const {
  return static_cast<int>(roundUp((tile.rows - 1) * pitch() + tile.columns, kStagedRun));
}

int StagedTiles::tapOffset(int tapY, int tapX) const {
  const int phase = y.inputPhase(tapY) * x.inputPhases + x.inputPhase(tapX);
  return phase * phaseFloats() + y.shift(tapY) * pitch() + x.shift(tapX);
}

template <int kChannels>
void StagedTiles::stageChannels(const Tile& tile, const float* image, int pixelStride, float padding,
                                float* to, int spacing) const {
  const auto pad = [=](float* first, int count) {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) {
      for (int channel = 0; channel < kChannels; ++channel) first[channel * spacing + i] = padding;
    }
  };
  const int length = pitch();
  const int width = x.window.input;
  for (int phaseX = 0; phaseX < x.inputPhases; ++phaseX) {
    // The positions from `begin` up to `end` are inside the image.
    const int64_t firstX = x.firstInput + int64_t{tile.left} * x.inputStep + phaseX;
    const auto begin = static_cast<int>(std::clamp<int64_t>(ceilDiv(-firstX, x.inputStep), 0, length));
    const auto end =
        static_cast<int>(std::clamp<int64_t>(ceilDiv(width - firstX, x.inputStep), begin, length));
    const int step = end - begin > 1 ? x.inputStep * pixelStride : 0;
    for (int phaseY = 0; phaseY < y.inputPhases; ++phaseY) {
      float* row = to + (phaseY * x.inputPhases + phaseX) * phaseFloats();
      int64_t inputY = y.firstInput + int64_t{tile.top} * y.inputStep + phaseY;
      for (int left = rows_ + y.halo; left > 0; --left, row += length, inputY += y.inputStep) {
        if (inputY < 0 || inputY >= y.window.input || begin == end) {
          pad(row, length);
          continue;
        }
        const float* from = image + (inputY * width + firstX + begin * x.inputStep) * pixelStride;
        pad(row, begin);
        if constexpr (kChannels == 1) {
          copyChannel(from, step, row + begin, end - begin);
        } else {
          copyFourChannels(from, step, row + begin, spacing, end - begin);
        }
        pad(row + end, length - end);
      }
    }
  }
  // Whatever the stack held here might be subnormal, which is slow to compute with.
  pad(to + y.inputPhases * x.inputPhases * phaseFloats(), kStagedRun);
}

void StagedTiles::stage(const Tile& tile, const float* image, int pixelStride, float padding,
                        float* to) const {
  stageChannels<1>(tile, image, pixelStride, padding, to, 0);
}

void StagedTiles::stageFour(const Tile& tile, const float* image, int pixelStride, float* to,
                            int spacing) const {
  stageChannels<4>(tile, image, pixelStride, 0, to, spacing);
}

}  // namespace plateau::kernels
