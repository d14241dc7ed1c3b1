// 3x3 convolution by Winograd's F(4x4, 3x3), which takes 36 multiplications for 16 outputs, not 144.
// Transformed weights would take four times the heap, so they are made afresh from the packed ones, a
// panel at a time. That costs about as much as multiplying two more tiles.
#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/thread_pool.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::multiplyAdd;
using simd::splat;

constexpr int kOutputs = 4;  // Along each side of a tile.
constexpr int kPoints = 6;
constexpr int kPlanes = kPoints * kPoints;
// A band is the tiles that share one transformation of the weights. With more than this, their inputs would
// not stay in the cache.
constexpr int kBandTiles = 24;
// With fewer channels than this, the transformations cost more than they save.
constexpr int kLeastChannels = 16;

using Line = F32x4[kPoints];

// The three transformations along one axis, for the points 0, 1, -1, 2, -2 and infinity.
[[gnu::always_inline]] inline void transformInputLine(Line& d) {
  const F32x4 evenOne = multiplyAdd(d[2], splat(-4), d[4]);
  const F32x4 oddOne = multiplyAdd(d[1], splat(-4), d[3]);
  const F32x4 evenTwo = d[4] - d[2];
  const F32x4 oddTwo = d[3] - d[1];
  d[0] = multiplyAdd(d[2] - d[0], splat(-4), evenTwo);
  d[5] = multiplyAdd(oddTwo, splat(-4), d[5] - d[3]);
  d[1] = evenOne + oddOne;
  d[2] = evenOne - oddOne;
  d[3] = evenTwo + (oddTwo + oddTwo);
  d[4] = evenTwo - (oddTwo + oddTwo);
}

// Without each point's constant factor, which is applied to the far fewer sums instead.
constexpr float kPowers[kPoints][3] = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {1, -2, 4}, {0, 0, 1}};

[[gnu::always_inline]] inline void transformWeightLine(const F32x4 (&g)[3], float* to, int stride) {
  const F32x4 evenOne = g[0] + g[2];
  const F32x4 evenTwo = multiplyAdd(g[2], splat(4), g[0]);
  const F32x4 oddTwo = g[1] + g[1];
  const Line points = {g[0], evenOne + g[1], evenOne - g[1], evenTwo + oddTwo, evenTwo - oddTwo, g[2]};
#pragma unroll
  for (int i = 0; i < kPoints; ++i) simd::store(to + i * stride, points[i]);
}

// Leaves the four outputs at the start.
[[gnu::always_inline]] inline void transformOutputLine(Line& m) {
  const F32x4 evenOne = (m[1] + m[2]) * (-1.0F / 6);
  const F32x4 oddOne = (m[1] - m[2]) * (-1.0F / 6);
  const F32x4 evenTwo = (m[3] + m[4]) * (1.0F / 24);
  const F32x4 oddTwo = (m[3] - m[4]) * (1.0F / 12);
  m[0] = multiplyAdd(m[0], splat(0.25F), evenOne + evenTwo);
  m[1] = oddOne + oddTwo;
  m[2] = multiplyAdd(evenTwo, splat(4), evenOne);
  m[3] = multiplyAdd(oddTwo, splat(4), oddOne) + m[5];
}

int tilesAlong(const WindowAxis& axis) { return (axis.output - 1) / kOutputs + 1; }

// One thread's scratch, in floats. There is a gap of one cache line between planes. Without it, when the
// number of channels is a power of two, all planes would map to the same cache sets and evict each other.
struct Layout {
  explicit Layout(const Convolution& conv)
      : tiles(conv.batch * tilesAlong(conv.window.height) * tilesAlong(conv.window.width)),
        inputPlane(int64_t{std::min(tiles, kBandTiles)} * conv.inputChannels + kGap),
        weightPlane(int64_t{conv.inputChannels} * kPanelWidth + kGap),
        weights(kGap + kPlanes * inputPlane),
        sums(weights + kPoints * weightPlane),
        widened(sums + int64_t{kPlanes} * kSumPlane),
        size(roundUp(widened + (conv.suppliesPanels() ? packedCount(conv.depth(), 1) : 0), kGap)) {}

  static constexpr int kGap = 16;
  static constexpr int kSumPlane = kBandTiles * kPanelWidth + kGap;

  int tiles;
  int64_t inputPlane;
  int64_t weightPlane;
  // Where each part starts. The scratch begins with the number of the band whose inputs were last
  // transformed, and then those inputs.
  int64_t weights;
  int64_t sums;
  int64_t widened;
  int64_t size;
};

class Winograd {
 public:
  Winograd(const Convolution& conv, const float* zeros)
      : conv_(conv), zeros_(zeros), layout_(conv), panels_(conv.weights.panels()) {
    bands_ = (layout_.tiles - 1) / kBandTiles + 1;
    bandTiles_ = static_cast<int>(roundUp(ceilDiv(layout_.tiles, bands_), kTileRows));
    bands_ = (layout_.tiles - 1) / bandTiles_ + 1;
  }

  void run(float* scratch) const {
    for (int thread = 0; thread < threadCount(); ++thread) heldBand(scratch + thread * layout_.size) = -1;
    // With bands enough for every thread, none needs to transform the same inputs as another.
    const int panels = (conv_.outputChannels - 1) / kPanelWidth + 1;
    const int bandTasks = bands_ >= 8 * threadCount() ? 1 : panels;
    parallelFor(bands_ * bandTasks, [&](int task, int thread) {
      const int first = task % bandTasks;
      for (int panel = first; panel < first + panels / bandTasks; ++panel) {
        convolvePanel(task / bandTasks, panel * kPanelWidth, scratch + thread * layout_.size);
      }
    });
  }

 private:
  // A tile's first output pixel.
  struct Corner {
    int image;
    int y;
    int x;
  };

  static int& heldBand(float* scratch) { return *reinterpret_cast<int*>(scratch); }

  Corner cornerOf(int tile) const {
    const int across = tilesAlong(conv_.window.width);
    const int down = tilesAlong(conv_.window.height);
    return {tile / across / down, tile / across % down * kOutputs, tile % across * kOutputs};
  }

  void convolvePanel(int band, int column, float* scratch) const {
    const int first = band * bandTiles_;
    const int tiles = std::min(bandTiles_, layout_.tiles - first);
    const int channels = conv_.inputChannels;
    float* inputs = scratch + Layout::kGap;
    float* weights = scratch + layout_.weights;
    float* sums = scratch + layout_.sums;
    if (heldBand(scratch) != band) {
      heldBand(scratch) = band;
      for (int tile = 0; tile < tiles; ++tile)
        transformInputs(cornerOf(first + tile), inputs + tile * channels);
    }
    const float* panel = scratch + layout_.widened;
    if (panels_.supplier != nullptr) {
      panels_.supplier(panels_.source, conv_.depth(), column, kPanelWidth, scratch + layout_.widened);
    } else {
      panel = static_cast<const float*>(panels_.source) + column * conv_.depth();
    }
    for (int plane = 0; plane < kPlanes; ++plane) {
      if (plane % kPoints == 0) transformWeights(panel, plane / kPoints, weights);
      multiplyPlane(inputs + plane * layout_.inputPlane, tiles,
                    weights + plane % kPoints * layout_.weightPlane, sums + plane * Layout::kSumPlane);
    }
    for (int tile = 0; tile < tiles; ++tile)
      transformOutputs(sums + tile * kPanelWidth, cornerOf(first + tile), column);
  }

  [[gnu::noinline]] void transformInputs(const Corner& corner, float* to) const {
    const WindowAxis& height = conv_.window.height;
    const WindowAxis& width = conv_.window.width;
    const int channels = conv_.inputChannels;
    const float* pixels[kPoints][kPoints];
#pragma nounroll
    for (int i = 0; i < kPoints; ++i) {
      const int y = corner.y - height.pad + i;
#pragma nounroll
      for (int j = 0; j < kPoints; ++j) {
        const int x = corner.x - width.pad + j;
        const bool isInside = height.contains(y) && width.contains(x);
        pixels[j][i] = isInside
                           ? conv_.input + ((corner.image * height.input + y) * width.input + x) * channels
                           : zeros_;
      }
    }
    const auto plane = static_cast<int>(layout_.inputPlane);
    for (int channel = 0; channel < channels; channel += 4) {
      Line half[kPoints];
#pragma nounroll
      for (int j = 0; j < kPoints; ++j) {
        Line line;
        for (int i = 0; i < kPoints; ++i) line[i] = simd::load(pixels[j][i] + channel);
        transformInputLine(line);
        for (int i = 0; i < kPoints; ++i) half[i][j] = line[i];
      }
      float* next = to + channel;
#pragma nounroll
      for (const Line& row : half) {
        Line line;
        for (int j = 0; j < kPoints; ++j) line[j] = row[j];
        transformInputLine(line);
        for (int j = 0; j < kPoints; ++j, next += plane) simd::store(next, line[j]);
      }
    }
  }

  // The six planes of one row of points.
  [[gnu::noinline]] void transformWeights(const float* panel, int point, float* to) const {
    const int tap = conv_.inputChannels * kPanelWidth;
    const auto plane = static_cast<int>(layout_.weightPlane);
    if (point == 0 || point == kPoints - 1) {
      const float* row = point == 0 ? panel : panel + 6 * tap;
      for (int i = 0; i < tap; i += 4) {
        transformWeightLine({simd::load(row + i), simd::load(row + tap + i), simd::load(row + 2 * tap + i)},
                            to + i, plane);
      }
      return;
    }
    const F32x4 linear = splat(kPowers[point][1]);
    const F32x4 square = splat(kPowers[point][2]);
    for (int i = 0; i < tap; i += 4) {
      F32x4 line[3];
      for (int j = 0; j < 3; ++j) {
        const float* top = panel + j * tap + i;
        line[j] = multiplyAdd(simd::load(top + 6 * tap), square,
                              multiplyAdd(simd::load(top + 3 * tap), linear, simd::load(top)));
      }
      transformWeightLine(line, to + i, plane);
    }
  }

  void multiplyPlane(const float* inputs, int tiles, const float* weights, float* sums) const {
    const int channels = conv_.inputChannels;
    Segment segment{.firstStep = 0, .steps = channels};
    Strip strip{&segment, 1, 0, kPanelWidth, weights, channels, nullptr, kPanelWidth};
    const auto multiply = [&](int first, int rows, int count) {
      strip.rows = rows;
      strip.c = sums + first * kPanelWidth;
      for (int row = 0; row < kTileRows; ++row) segment.rows[row] = inputs + (first + row) * channels;
      multiplyStrips(strip, {}, count, kTileRows * channels);
    };
    const int rest = tiles % kTileRows;
    if (tiles >= kTileRows) multiply(0, kTileRows, tiles / kTileRows);
    if (rest > 0) multiply(tiles - rest, rest, 1);
  }

  [[gnu::noinline]] void transformOutputs(const float* sums, const Corner& corner, int column) const {
    const WindowAxis& height = conv_.window.height;
    const WindowAxis& width = conv_.window.width;
    const int stride = conv_.outputChannels;
    const int rows = std::min(height.output - corner.y, kOutputs);
    const int pixels = std::min(width.output - corner.x, kOutputs);
    const int columns = std::min(stride - column, kPanelWidth);
    const int first = ((corner.image * height.output + corner.y) * width.output + corner.x) * stride + column;
    const Epilogue& epilogue = conv_.epilogue;
    const Bounds bounds(epilogue.activation);
    for (int lane = 0; lane < columns; lane += 4) {
      Line half[kOutputs];
#pragma nounroll
      for (int j = 0; j < kPoints; ++j) {
        Line line;
        for (int i = 0; i < kPoints; ++i)
          line[i] = simd::load(sums + (i * kPoints + j) * Layout::kSumPlane + lane);
        transformOutputLine(line);
        for (int i = 0; i < kOutputs; ++i) half[i][j] = line[i];
      }
      const F32x4 bias = epilogue.bias != nullptr ? simd::load(epilogue.bias + column + lane) : F32x4{};
#pragma nounroll
      for (int i = 0; i < rows; ++i) {
        Line line;
        for (int j = 0; j < kPoints; ++j) line[j] = half[i][j];
        transformOutputLine(line);
#pragma unroll
        for (int j = 0; j < kOutputs; ++j) {
          if (j == pixels) break;
          const int offset = first + (i * width.output + j) * stride + lane;
          F32x4 value = line[j] + bias;
          if (epilogue.addend != nullptr) value += simd::load(epilogue.addend + offset);
          simd::store(conv_.output + offset, bounds.apply(value));
        }
      }
    }
    if (!needsFinish(epilogue)) return;
    for (int i = 0; i < rows; ++i) {
      const int offset = first + i * width.output * stride;
      finish(shifted(epilogue, column, offset), conv_.output + offset, stride, pixels, columns);
    }
  }

  const Convolution& conv_;
  const float* zeros_;
  Layout layout_;
  Panels panels_;
  int bands_;
  int bandTiles_;
};

bool isInputFinite(const Convolution& conv, float* scratch) {
  constexpr int kTaskElements = 32 * 1024;
  const int count = conv.batch * conv.window.inputPixels() * conv.inputChannels;
  // Sums x * 0 over the input, which is 0 if every x is finite and NaN otherwise. Each thread keeps its own
  // sum.
  for (int thread = 0; thread < threadCount(); ++thread) scratch[thread * Layout::kGap] = 0;
  parallelFor(static_cast<int>(ceilDiv(count, kTaskElements)), [&](int task, int thread) {
    const float* from = conv.input + task * kTaskElements;
    const float* end = from + std::min(kTaskElements, count - task * kTaskElements);
    I32x4 bits{};
    for (; from != end; from += 4) bits |= reinterpret_cast<I32x4>(simd::load(from) * 0);
    scratch[thread * Layout::kGap] += simd::sumLanes(reinterpret_cast<F32x4>(bits));
  });
  for (int thread = 0; thread < threadCount(); ++thread) {
    if (scratch[thread * Layout::kGap] != 0) return false;
  }
  return true;
}

}  // namespace

bool suitsWinograd(const Convolution& conv) {
  const auto axisSuits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output > kOutputs + 1;
  };
  const auto channelsSuit = [](int channels) { return channels >= kLeastChannels && channels % 4 == 0; };
  const auto& [depth, height, width] = conv.window;
  return !conv.transposed && conv.groups == 1 && depth.isIdentity() && depth.input == 1 &&
         axisSuits(height) && axisSuits(width) && channelsSuit(conv.inputChannels) &&
         channelsSuit(conv.outputChannels);
}

int64_t winogradScratchBytes(const Convolution& conv) { return Layout(conv).size * threadCount() * 4; }

bool convolveWinograd(const Convolution& conv, const float* zeros, std::byte* scratch) {
  if (!isInputFinite(conv, reinterpret_cast<float*>(scratch))) return false;
  Winograd(conv, zeros).run(reinterpret_cast<float*>(scratch));
  return true;
}

}  // namespace plateau::kernels
