// Convolution along one axis by Toom-Cook, in less than half of the direct method's multiplications.
//
// A tile is four to seven outputs, one dilation apart. A long filter is cut into runs of taps, which add to
// the depth of the products as more channels would. A transposed convolution is `stride` plain ones, its
// phases, which read the same inputs and so add to the columns.
//
// A task is a band of tiles against a band of columns. It takes the depth a slice at a time, and transforms
// that slice's inputs and weights as it goes: the weights take no more heap, and the scratch has a fixed
// limit.
#include <algorithm>
#include <cmath>

#include "kernels/convolution/conv_methods.h"
#include "kernels/convolution/toom_cook.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using toom_cook::kPoints;

// Together these keep a task's scratch in the second-level cache, and a panel's weights in the first.
constexpr int kBandTiles = 48;
constexpr int kBandPanels = 16;
constexpr int kSliceSteps = 64;
// For a last strip that is not full. Fewer rows would be no faster, as each sum waits for the one before.
constexpr int kShortRows = kTileRows - 2;
// With fewer than these, the transformations cost more than they save.
constexpr int kLeastChannels = 16;
constexpr int kLeastPositions = 16;
// Weights in another format are widened a band of columns at a time, so their bands are narrower.
constexpr int kWidenedPanels = 4;

// The transformed inputs are [strip][point][step / 4][tile][step % 4], the weights [point][step][column], and
// the sums [panel][strip][point][tile][column]. The products then read and write all three in order.
constexpr int kInputQuad = kTileRows * 4;
// The gap of one cache line keeps the points' weights out of each other's cache sets.
constexpr int kLineFloats = 16;
constexpr int kWeightPlane = kSliceSteps * kPanelWidth + kLineFloats;
constexpr int kSumPlane = kTileRows * kPanelWidth;
constexpr int kSumStrip = kPoints * kSumPlane;

alignas(16) const float kZeros[kSliceSteps * kPanelWidth] = {};

int divideUp(int value, int step) { return (value + step - 1) / step; }

[[gnu::always_inline]] inline bool areFinite(F32x4 x) {
  const simd::I32x4 isNot = x * 0 != 0;
#ifdef __wasm_simd128__
  return !wasm_v128_any_true(reinterpret_cast<v128_t>(isNot));
#else
  return __builtin_reduce_or(isNot) == 0;
#endif
}

// Both kinds of convolution as one: position n of a phase takes tap t from the input n + t * dilation - lead,
// and is the output n * phases + phase - skipped.
struct Line {
  explicit Line(const Convolution& conv)
      : images(conv.batch * conv.window.depth.output * conv.window.height.output) {
    const WindowAxis& axis = conv.window.width;
    phases = axis.stride;
    taps = divideUp(axis.kernel, phases);
    dilation = axis.dilation;
    skipped = conv.part ? conv.part->skipped : axis.pad % phases;
    lead = conv.transposed ? taps - 1 - (axis.pad - skipped) / phases : axis.pad + skipped;
    positions = divideUp(axis.output + skipped, phases);
  }

  int images;
  int positions;
  int taps;
  int dilation;
  int lead;
  int phases;
  int skipped;
};

// How a line is cut into tiles, and its filter into runs.
struct Tiling {
  Tiling(const Line& line, int runTaps)
      : runTaps(runTaps), runs(divideUp(line.taps, runTaps)), outputs(toom_cook::outputsFor(runTaps)) {
    const int span = outputs * line.dilation;
    imageTiles = line.positions / span * line.dilation + std::min(line.positions % span, line.dilation);
  }

  // The one with the fewest products for each output. It does not depend on the length of the line.
  static Tiling bestFor(const Line& line) {
    Tiling best(line, toom_cook::kLeastTaps);
    for (int taps = toom_cook::kLeastTaps + 1; taps <= toom_cook::kMostTaps; ++taps) {
      const Tiling other(line, taps);
      if (other.runs * best.outputs < best.runs * other.outputs) best = other;
    }
    return best;
  }

  int runTaps;
  int runs;
  int outputs;
  int imageTiles;
};

// One thread's scratch, in floats. It begins with the number of the first panel that it holds widened.
struct Layout {
  Layout(const Convolution& conv, const Line& line) {
    const int64_t strips = ceilDiv(std::min(line.images * line.positions, kBandTiles), kTileRows);
    const int64_t panels = ceilDiv(conv.outputChannels, kPanelWidth) * line.phases;
    bandPanels =
        static_cast<int>(std::min<int64_t>(panels, conv.suppliesPanels() ? kWidenedPanels : kBandPanels));
    inputs = weights + kPoints * kWeightPlane;
    sums = inputs + strips * kPoints * kSliceSteps * kTileRows;
    widened = sums + strips * bandPanels * kSumStrip;
    size =
        roundUp(widened + (conv.suppliesPanels() ? packedCount(conv.depth(), bandPanels * kPanelWidth) : 0),
                kLineFloats);
  }

  int bandPanels;
  int64_t weights = kLineFloats;
  int64_t inputs;
  int64_t sums;
  int64_t widened;
  int64_t size;
};

// A tile's first position.
struct Tile {
  int image;
  int position;
};

// Part of the depth, in which each run of taps takes a whole number of vectors of channels.
struct Slice {
  int first;
  int steps;
  // A last run that is short of taps has no weight at infinity, so that point stops early.
  int stepsAtInfinity;
};

// Adds one slice's products to one panel's sums, or starts them, for the first kRows tiles of each strip.
template <int kRows>
[[gnu::noinline]] void multiplyRows(const Slice& slice, const float* inputs, const float* weights,
                                    float* sums, int strips) {
  const auto [first, steps, stepsAtInfinity] = slice;
  for (int plane = 0; plane < strips * kPoints; ++plane, inputs += steps * kTileRows, sums += kSumPlane) {
    const int point = plane & (kPoints - 1);
    F32x4 tile[2 * kRows] = {};
    if (first > 0) {
#pragma unroll
      for (int i = 0; i < 2 * kRows; ++i) tile[i] = simd::load(sums + 4 * i);
    }
    const float* a = inputs;
    const float* b = weights + point * kWeightPlane;
    const auto addStep = [&] [[gnu::always_inline]] (int step) {
      const F32x4 columns[] = {simd::load(b + step * kPanelWidth), simd::load(b + step * kPanelWidth + 4)};
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const F32x4 value = simd::splat(a[4 * row + step]);
#pragma unroll
        for (int v = 0; v < 2; ++v) {
          tile[2 * row + v] = simd::multiplyAdd(value, columns[v], tile[2 * row + v]);
          simd::pin(tile[2 * row + v]);
        }
      }
    };
    // The exits are never taken. They stop older versions of V8 from putting the loads of all four steps
    // first.
#pragma nounroll
    for (int left = point == kPoints - 1 ? stepsAtInfinity : steps; left > 0; left -= 4) {
      addStep(0);
      if (left == 1) break;
      addStep(1);
      if (left == 2) break;
      addStep(2);
      if (left == 3) break;
      addStep(3);
      simd::pin(a += kInputQuad);
      simd::pin(b += 4 * kPanelWidth);
    }
    simd::pin(sums);
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) simd::store(sums + 4 * i, tile[i]);
  }
}

// How many rows are multiplied for so many tiles.
int rowsFor(int tiles) {
  const int rest = tiles % kTileRows;
  return tiles - rest + (rest == 0 ? 0 : rest <= kShortRows ? kShortRows : kTileRows);
}

void multiplySlice(const Slice& slice, const float* inputs, const float* weights, float* sums, int tiles) {
  const int rows = rowsFor(tiles);
  const int strips = rows / kTileRows;
  multiplyRows<kTileRows>(slice, inputs, weights, sums, strips);
  if (rows % kTileRows == 0) return;
  multiplyRows<kShortRows>(slice, inputs + strips * kPoints * slice.steps * kTileRows, weights,
                           sums + strips * kSumStrip, 1);
}

[[gnu::noinline]] void transformInputQuads(const float* const (&pixels)[kPoints], int quads, float* to,
                                           int plane) {
  const toom_cook::InputTransform transform;
  PLATEAU_PLAIN_LOOP
  for (int quad = 0; quad < quads; ++quad, to += kInputQuad) {
    transform([&](int i) { return simd::load(pixels[i] + 4 * quad); },
              [&](int point, F32x4 value) { simd::store(to + point * plane, value); });
  }
}

// One group of a convolution.
class LineConvolution {
 public:
  LineConvolution(const Convolution& conv, const Line& line, const Tiling& tiling, int group)
      : conv_(conv),
        line_(line),
        tiling_(tiling),
        layout_(conv, line),
        weights_(conv.weights),
        input_(conv.input + group * conv.inputChannels),
        firstColumn_(group * conv.outputChannels),
        runSteps_(static_cast<int>(roundUp(conv.inputChannels, 4))),
        phasePanels_(divideUp(conv.outputChannels, kPanelWidth)) {
    weights_.elements += group * weights_.format->bytes(weights_).elements;
  }

  void run(float* scratch) const {
    const int tiles = line_.images * tiling_.imageTiles;
    const int strips = divideUp(tiles, kTileRows);
    const int bands = divideUp(tiles, kBandTiles);
    const int panels = phasePanels_ * line_.phases;
    int columnBands = divideUp(panels, layout_.bandPanels);
    // A short line is shared among the threads by its columns.
    if (bands < 4 * threadCount())
      columnBands = std::min(static_cast<int>(roundUp(columnBands, threadCount())), panels);
    for (int thread = 0; thread < threadCount(); ++thread) heldPanel(scratch + thread * layout_.size) = -1;
    parallelFor(bands * columnBands, [&](int index, int thread) {
      const auto share = [](int count, int part, int parts) {
        return static_cast<int>(int64_t{count} * part / parts);
      };
      const int firstTile = share(strips, index % bands, bands) * kTileRows;
      Task task;
      task.scratch = scratch + thread * layout_.size;
      task.tileCount = std::min(share(strips, index % bands + 1, bands) * kTileRows, tiles) - firstTile;
      task.strips = divideUp(task.tileCount, kTileRows);
      task.firstPanel = share(panels, index / bands, columnBands);
      task.endPanel = share(panels, index / bands + 1, columnBands);
      placeTiles(firstTile, task);
      task.panels = panelsOf(task);
      multiply(task);
      write(task);
    });
  }

 private:
  struct Task {
    float* scratch;
    int tileCount;
    int strips;
    // Panels are numbered through all the phases.
    int firstPanel;
    int endPanel;
    // All the packed weights, or the task's own if they had to be widened.
    const float* panels;
    Tile tiles[kBandTiles];
  };

  // Some columns of one tile, in one phase.
  struct Target {
    Tile tile;
    int phase;
    int column;
    int columns;
    const float* sums;
    int panelSums;  // From one panel's sums to the next's.
    // The tile's outputs from `first` up to `end` lie within the line: `offset` elements in, and `step`
    // apart.
    int first = 0;
    int end = 0;
    int offset = 0;
    int step = 0;
  };

  static int& heldPanel(float* scratch) { return *reinterpret_cast<int*>(scratch); }

  // Neighbouring tiles are interleaved, so that a band reads and writes one stretch of the line.
  void placeTiles(int first, Task& task) const {
    const int dilation = line_.dilation;
    int image = first / tiling_.imageTiles;
    int index = first % tiling_.imageTiles;
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < task.tileCount; ++i, ++index) {
      if (index == tiling_.imageTiles) index = 0, ++image;
      task.tiles[i] = {image, index / dilation * dilation * tiling_.outputs + index % dilation};
    }
  }

  const float* panelsOf(const Task& task) const {
    const Panels panels = weights_.panels();
    if (panels.supplier == nullptr) return static_cast<const float*>(panels.source);
    float* widened = task.scratch + layout_.widened;
    if (heldPanel(task.scratch) != task.firstPanel) {
      heldPanel(task.scratch) = task.firstPanel;
      const int column = task.firstPanel * kPanelWidth;
      const int end = std::min(task.endPanel * kPanelWidth, conv_.outputChannels);
      panels.supplier(panels.source, conv_.depth(), column, end - column, widened);
    }
    return widened;
  }

  // One tap's weights for a column and the rest of its panel, or null if the filter has no such tap.
  const float* weightsOf(const Task& task, int phase, int column, int tap) const {
    if (tap >= line_.taps) return nullptr;
    if (conv_.transposed) tap = phase + (line_.taps - 1 - tap) * line_.phases;
    if (tap >= conv_.window.width.kernel) return nullptr;
    const int panel = column / kPanelWidth - (conv_.suppliesPanels() ? task.firstPanel : 0);
    return task.panels + (panel * conv_.depth() + tap * conv_.inputChannels) * kPanelWidth +
           column % kPanelWidth;
  }

  // Calls visit(run, its first channel, how many channels, step within the slice) for each run in a slice.
  template <typename Visit>
  [[gnu::always_inline]] void forEachRun(const Slice& slice, const Visit& visit) const {
    int channel = slice.first % runSteps_;
    PLATEAU_PLAIN_LOOP
    for (int run = slice.first / runSteps_, step = 0; step < slice.steps; ++run) {
      visit(run, channel, std::min(conv_.inputChannels - channel, slice.steps - step), step);
      step += runSteps_ - channel;
      channel = 0;
    }
  }

  void multiply(const Task& task) const {
    const int depth = tiling_.runs * runSteps_;
    const int depthAtInfinity = line_.taps / tiling_.runTaps * runSteps_;
    const int sliceSteps = static_cast<int>(roundUp(divideUp(depth, divideUp(depth, kSliceSteps)), 4));
    for (int first = 0; first < depth; first += sliceSteps) {
      const int steps = std::min(sliceSteps, depth - first);
      const Slice slice{first, steps, std::min(steps, depthAtInfinity - first)};
      transformInputs(task, slice);
      float* sums = task.scratch + layout_.sums;
      for (int panel = task.firstPanel; panel < task.endPanel; ++panel, sums += task.strips * kSumStrip) {
        transformWeights(task, slice, panel);
        multiplySlice(slice, task.scratch + layout_.inputs, task.scratch + layout_.weights, sums,
                      task.tileCount);
      }
    }
  }

  [[gnu::noinline]] void transformInputs(const Task& task, const Slice& slice) const {
    const int length = conv_.window.width.input;
    const int stride = conv_.inputStride();
    const int dilation = line_.dilation;
    const int plane = slice.steps * kTileRows;
    const int rows = rowsFor(task.tileCount);
    forEachRun(slice, [&](int run, int channel, int channels, int step) {
      const int shift = run * tiling_.runTaps * dilation - line_.lead;
      float* strip = task.scratch + layout_.inputs + step * kTileRows;
      PLATEAU_PLAIN_LOOP
      for (int index = 0, row = 0; index < rows; ++index, ++row) {
        if (row == kTileRows) row = 0, strip += kPoints * plane;
        // The last strip is filled up with the last tile.
        const Tile& tile = task.tiles[std::min(index, task.tileCount - 1)];
        const float* image = input_ + tile.image * length * stride + channel;
        const int start = tile.position + shift;
        const float* pixels[kPoints];
        if (start >= 0 && start + (kPoints - 1) * dilation < length) {
          for (int i = 0; i < kPoints; ++i) pixels[i] = image + (start + i * dilation) * stride;
        } else {
          PLATEAU_PLAIN_LOOP
          for (int i = 0, at = start; i < kPoints; ++i, at += dilation)
            pixels[i] = at >= 0 && at < length ? image + at * stride : kZeros;
        }
        const int quads = channels / 4;
        transformInputQuads(pixels, quads, strip + 4 * row, plane);
        if (channels % 4 == 0) continue;
        float last[kPoints][4];
        PLATEAU_PLAIN_LOOP
        for (int i = 0; i < kPoints; ++i) {
          simd::store(last[i], simd::loadFirst(pixels[i] + 4 * quads, channels % 4));
          pixels[i] = last[i];
        }
        transformInputQuads(pixels, 1, strip + 4 * row + quads * kInputQuad, plane);
      }
    });
  }

  [[gnu::noinline]] void transformWeights(const Task& task, const Slice& slice, int panel) const {
    const int phase = panel / phasePanels_;
    const int column = panel % phasePanels_ * kPanelWidth;
    forEachRun(slice, [&](int run, int channel, int channels, int step) {
      const float* taps[toom_cook::kMostTaps];
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < toom_cook::kMostTaps; ++i) {
        const float* tap =
            i < tiling_.runTaps ? weightsOf(task, phase, column, run * tiling_.runTaps + i) : nullptr;
        taps[i] = tap != nullptr ? tap + channel * kPanelWidth : kZeros;
      }
      const float* lastTap = taps[tiling_.runTaps - 1];
      float* to = task.scratch + layout_.weights + step * kPanelWidth;
      const toom_cook::WeightTransform transform;
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < channels * kPanelWidth; i += 4) {
        transform([&](int tap) { return simd::load(taps[tap] + i); },
                  [&](int point, F32x4 value) { simd::store(to + point * kWeightPlane, value); });
        simd::store(to + (kPoints - 1) * kWeightPlane, simd::load(lastTap + i));
        simd::pin(to += 4);
      }
      PLATEAU_PLAIN_LOOP
      for (int point = 0; point < kPoints && channels % 4 != 0; ++point)
        std::fill_n(to + point * kWeightPlane, (4 - channels % 4) * kPanelWidth, 0.0F);
    });
  }

  [[gnu::noinline]] void write(const Task& task) const {
    constexpr decltype(&LineConvolution::writeWhole<4>) kWriters[] = {
        &LineConvolution::writeWhole<7>, &LineConvolution::writeWhole<6>, &LineConvolution::writeWhole<5>,
        &LineConvolution::writeWhole<4>};
    const auto writer = kWriters[tiling_.runTaps - toom_cook::kLeastTaps];
    const int panelSums = task.strips * kSumStrip;
    const int spacing = line_.dilation * line_.phases;
    const int length = conv_.window.width.output;
    const int stride = conv_.outputStride();
    for (int panel = task.firstPanel; panel < task.endPanel;) {
      const int phase = panel / phasePanels_;
      const int panels = std::min(task.endPanel, (phase + 1) * phasePanels_) - panel;
      const int column = panel % phasePanels_ * kPanelWidth;
      const int columns = std::min(panels * kPanelWidth, conv_.outputChannels - column);
      const float* firstSums = task.scratch + layout_.sums + (panel - task.firstPanel) * panelSums;
      PLATEAU_PLAIN_LOOP
      for (int index = 0; index < task.tileCount; ++index) {
        const Tile& tile = task.tiles[index];
        const int at = tile.position * line_.phases + phase - line_.skipped;
        Target target{tile,
                      phase,
                      column,
                      columns,
                      firstSums + index / kTileRows * kSumStrip + index % kTileRows * kPanelWidth,
                      panelSums};
        target.first = at < 0 ? divideUp(-at, spacing) : 0;
        target.end =
            at + (tiling_.outputs - 1) * spacing < length ? tiling_.outputs : divideUp(length - at, spacing);
        if (target.first >= target.end) continue;
        target.step = spacing * stride;
        target.offset = (tile.image * length + at + target.first * spacing) * stride + firstColumn_ + column;
        (this->*writer)(task, target);
        if (needsFinish(conv_.epilogue)) {
          finish(shifted(conv_.epilogue, firstColumn_ + column, target.offset), conv_.output + target.offset,
                 target.step, target.end - target.first, columns);
        }
      }
      panel += panels;
    }
  }

  template <int kOutputs>
  [[gnu::noinline]] void writeWhole(const Task& task, const Target& target) const {
    const toom_cook::OutputTransform transform;
    const Bounds bounds(conv_.epilogue.activation);
    const float* bias =
        conv_.epilogue.bias != nullptr ? conv_.epilogue.bias + firstColumn_ + target.column : kZeros;
    const float* addend = conv_.epilogue.addend;
    float* output = conv_.output;
    const int step = target.step;
    const int wholeColumns = target.end - target.first == kOutputs ? target.columns & ~3 : 0;
    PLATEAU_PLAIN_LOOP
    for (int column = 0; column < target.columns; column += 4) {
      const float* sums = target.sums + (column >> 3) * target.panelSums + (column & 4);
      simd::pin(sums);
      F32x4 values[kOutputs];
      transform([&](int point) { return simd::load(sums + point * kSumPlane); }, values);
      F32x4 total = values[0];
      for (int i = 1; i < kOutputs; ++i) total += values[i];
      const bool isFinite = areFinite(total);
      if (column >= wholeColumns || !isFinite) [[unlikely]] {
        F32x4 copy[kOutputs];
        for (int i = 0; i < kOutputs; ++i) copy[i] = values[i];
        writeCarefully(task, target, column, isFinite ? copy : nullptr);
        continue;
      }
      const F32x4 offset = simd::load(bias + column);
      const int at = target.offset + column;
      if (addend != nullptr) {
        for (int i = 0; i < kOutputs; ++i) values[i] += simd::load(addend + at + i * step);
      }
      for (int i = 0; i < kOutputs; ++i)
        simd::store(output + at + i * step, bounds.apply(values[i] + offset));
    }
  }

  // Up to four columns of a tile at an edge. A NaN, an infinity or an overflow spoils all of a tile's
  // outputs, so such a tile has no `values` and is computed from the definition.
  [[gnu::noinline]] void writeCarefully(const Task& task, const Target& target, int column,
                                        const F32x4* values) const {
    const Epilogue& epilogue = conv_.epilogue;
    const int lanes = std::min(target.columns - column, 4);
    PLATEAU_PLAIN_LOOP
    for (int i = target.first, at = target.offset + column; i < target.end; ++i, at += target.step) {
      F32x4 value = values != nullptr ? values[i] : sumDirectly(task, target, column, i);
      if (epilogue.addend != nullptr) value += simd::loadFirst(epilogue.addend + at, lanes);
      if (epilogue.bias != nullptr)
        value += simd::loadFirst(epilogue.bias + firstColumn_ + target.column + column, lanes);
      simd::storeFirst(conv_.output + at, Bounds(epilogue.activation).apply(value), lanes);
    }
  }

  F32x4 sumDirectly(const Task& task, const Target& target, int column, int output) const {
    const WindowAxis& axis = conv_.window.width;
    F32x4 sum{};
    for (int tap = 0; tap < line_.taps; ++tap) {
      const int at = target.tile.position + (output + tap) * line_.dilation - line_.lead;
      const float* weights = weightsOf(task, target.phase, target.column + column, tap);
      if (weights == nullptr || !axis.contains(at)) continue;
      const float* pixel = input_ + (target.tile.image * axis.input + at) * conv_.inputStride();
      PLATEAU_PLAIN_LOOP
      for (int channel = 0; channel < conv_.inputChannels; ++channel) {
        // Nothing can change a NaN, and stopping keeps an input that is full of them from being slow.
        if (std::isnan(pixel[channel])) return simd::splat(pixel[channel]);
        sum =
            simd::multiplyAdd(simd::splat(pixel[channel]), simd::load(weights + channel * kPanelWidth), sum);
      }
    }
    return sum;
  }

  const Convolution& conv_;
  const Line& line_;
  const Tiling& tiling_;
  Layout layout_;
  PackedMatrix weights_;
  const float* input_;
  int firstColumn_;
  int runSteps_;
  int phasePanels_;
};

// Compares the two methods' work, in multiply-adds for each phase. Short lines, tiles that a wide dilation
// leaves half empty, and few channels all count against this one.
bool savesWork(const Convolution& conv, const Line& line, const Tiling& tiling) {
  // The transformations: of the weights as so many more tiles, and of a tile for each of its channels.
  constexpr int kWeightTiles = 3;
  constexpr int kPerInput = 50;
  constexpr int kPerOutput = 70;
  const double inputs = conv.inputChannels;
  const double outputs = conv.outputChannels;
  const int tiles = rowsFor(line.images * tiling.imageTiles);
  const double work = (tiles + kWeightTiles) * inputs * outputs * tiling.runs * kPoints +
                      tiles * (inputs * tiling.runs * kPerInput + outputs * kPerOutput);
  // The direct method leaves out the taps that fall in the padding.
  double products = 0;
  PLATEAU_PLAIN_LOOP
  for (int tap = 0; tap < line.taps; ++tap) {
    const int shift = tap * line.dilation - line.lead;
    products += std::max(std::min(line.positions, conv.window.width.input - shift) - std::max(-shift, 0), 0);
  }
  return work < products * line.images * inputs * outputs;
}

// All that does not depend on the size of the input.
bool isLine(const Convolution& conv) {
  // Far from where a position could overflow.
  constexpr int64_t kMostReach = 1 << 20;
  const auto& [depth, height, width] = conv.window;
  const bool hasPlainPhases =
      conv.transposed ? width.dilation == 1 && width.kernel > width.stride && !conv.suppliesPanels()
                      : width.stride == 1 && width.kernel > 1;
  return hasPlainPhases && depth.isIdentity() && height.isIdentity() &&
         conv.inputChannels >= kLeastChannels && conv.outputChannels >= kLeastChannels && width.pad >= 0 &&
         int64_t{width.kernel} * width.dilation + width.pad <= kMostReach;
}

}  // namespace

bool suitsLine(const Convolution& conv) {
  if (conv.part) return conv.part->isTiled;
  if (!isLine(conv)) return false;
  const Line line(conv);
  return int64_t{line.images} * line.positions >= kLeastPositions;
}

PartOfLine partOfLine(const Convolution& whole, int begin) {
  if (!suitsLine(whole)) return {};
  const Line line(whole);
  const Tiling tiling = Tiling::bestFor(line);
  return {savesWork(whole, line, tiling),
          (begin + line.skipped) % (tiling.outputs * line.dilation * line.phases)};
}

Margins lineMargins(const Convolution& whole) {
  if (!isLine(whole)) return {};
  const Line line(whole);
  const Tiling tiling = Tiling::bestFor(line);
  const int zeroTaps = tiling.runs * tiling.runTaps - line.taps;
  return {tiling.outputs * line.dilation, (tiling.outputs - 1 + zeroTaps) * line.dilation};
}

int64_t lineScratchBytes(const Convolution& conv) {
  return Layout(conv, Line(conv)).size * threadCount() * 4;
}

bool convolveLine(const Convolution& conv, std::byte* scratch) {
  const Line line(conv);
  const Tiling tiling = Tiling::bestFor(line);
  if (!conv.part && !savesWork(conv, line, tiling)) return false;
  for (int group = 0; group < conv.groups; ++group)
    LineConvolution(conv, line, tiling, group).run(reinterpret_cast<float*>(scratch));
  return true;
}

}  // namespace plateau::kernels
