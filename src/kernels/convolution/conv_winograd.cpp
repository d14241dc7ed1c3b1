// 3x3 convolution by Winograd's F(4x4, 3x3), which takes 36 multiplications for 16 outputs, not 144.
// Transformed weights would take four times the heap, so they are made from the packed ones in every run.
// A few are *kept* in the scratch for the whole image. Others are made again for each *band* of tiles, just
// before their use, which costs about as much as multiplying two more tiles.
#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/convolution/winograd_transforms.h"
#include "kernels/products/panel_products.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using namespace winograd;
using simd::F32x4;
using simd::I32x4;

// With fewer channels than this, the transformations cost more than they save.
constexpr int kLeastChannels = 16;
// With fewer output pixels, so does the weights' own. A band of two rows still gains if it is long.
constexpr int kLeastPixels = 36;
constexpr int kGroupWeights = kPlanes * kWeightPlane;
// Weights are kept if they leave room in a second-level cache of 512 KiB. A band can then be small.
constexpr int kMostKeptGroups = 9;
constexpr int kKeptBandTiles = kTileRows;

int divideUp(int count, int size) { return (count - 1) / size + 1; }
int tilesAlong(const WindowAxis& axis) { return divideUp(axis.output, kOutputs); }

// The scratch, in floats: the kept weights, and then a part for each thread.
struct Layout {
  explicit Layout(const Convolution& conv)
      : tiles(conv.batch * tilesAlong(conv.window.height) * tilesAlong(conv.window.width)),
        groups(divideUp(conv.inputChannels, kGroupChannels)),
        panels(divideUp(conv.outputChannels, kPanelWidth)),
        tileStride(std::min(conv.inputChannels, kGroupChannels)),
        keepsWeights(tiles > kMostTiles && int64_t{groups} * panels <= kMostKeptGroups),
        widenedFloats(conv.suppliesPanels() ? roundUp(packedCount(conv.depth(), 1), kGap) : 0) {}

  int bandTiles(bool keeps) const {
    return keeps ? kKeptBandTiles : paddedPanelRows(std::min(tiles, kMostTiles));
  }
  int inputPlane(bool keeps) const { return bandTiles(keeps) * tileStride + kGap; }
  int keptFloats(bool keeps) const { return keeps ? groups * panels * kGroupWeights : 0; }
  int64_t threadFloats(bool keeps) const {
    return kWeights + (keeps ? 0 : kPairPlanes * kWeightPlane) + widenedFloats +
           roundUp(int64_t{groups} * kPlanes * inputPlane(keeps), kGap);
  }
  // Enough for any smaller image too.
  int64_t mostFloats() const {
    const auto floats = [&](bool keeps) { return keptFloats(keeps) + threadFloats(keeps) * threadCount(); };
    return std::max(floats(false), floats(keepsWeights));
  }

  // What a thread knows of the band whose inputs it has transformed.
  struct Held {
    int band;
    bool areAllFinite;
    Place places[kMostTiles];
  };

  // A thread's part has its Held, the sums, a pair's weights, a widened panel and the inputs.
  static constexpr int kSums = roundUp(sizeof(Held) / 4, kGap);
  static constexpr int kWeights = kSums + kPlanes * kSumPlane;

  int tiles;
  int groups;
  int panels;
  int tileStride;
  bool keepsWeights;
  int64_t widenedFloats;
};

class Winograd {
 public:
  Winograd(const Convolution& conv, const float* zeros, float* scratch)
      : conv_(conv),
        zeros_(zeros),
        layout_(conv),
        panels_(conv.weights.panels()),
        kept_(scratch),
        threadParts_(scratch + layout_.keptFloats(layout_.keepsWeights)),
        threadFloats_(static_cast<int>(layout_.threadFloats(layout_.keepsWeights))),
        inputPlane_(layout_.inputPlane(layout_.keepsWeights)) {
    const int bands = divideUp(layout_.tiles, layout_.bandTiles(layout_.keepsWeights));
    bandTiles_ = divideUp(divideUp(layout_.tiles, bands), kTileRows) * kTileRows;
  }

  // Returns whether the input was finite. If not, the output is of no use.
  bool run() const {
    for (int thread = 0; thread < threadCount(); ++thread) {
      partOf(thread).held.band = -1;
      partOf(thread).held.areAllFinite = true;
    }
    if (layout_.keepsWeights)
      parallelFor(layout_.panels, [&](int panel, int thread) { keepWeights(panel, partOf(thread)); });
    // With bands enough for every thread, none needs to transform the same inputs as another.
    const int bands = divideUp(layout_.tiles, bandTiles_);
    const int bandTasks = threadCount() == 1 || bands >= 8 * threadCount() ? 1 : layout_.panels;
    parallelFor(bands * bandTasks, [&](int task, int thread) {
      convolveBand(task / bandTasks, task % bandTasks, layout_.panels / bandTasks, partOf(thread));
    });
    for (int thread = 0; thread < threadCount(); ++thread) {
      if (!partOf(thread).held.areAllFinite) return false;
    }
    return true;
  }

 private:
  struct ThreadPart {
    Layout::Held& held;
    float* sums;
    float* weights;
    float* widened;
    float* inputs;
  };

  ThreadPart partOf(int thread) const {
    float* start = threadParts_ + thread * threadFloats_;
    float* widened = start + Layout::kWeights + (layout_.keepsWeights ? 0 : kPairPlanes * kWeightPlane);
    return {*reinterpret_cast<Layout::Held*>(start), start + Layout::kSums, start + Layout::kWeights, widened,
            widened + layout_.widenedFloats};
  }

  int channelsOf(int group) const {
    return std::min(conv_.inputChannels - group * kGroupChannels, kGroupChannels);
  }

  float* keptWeights(int panel, int group, int pair) const {
    return kept_ + (panel * layout_.groups + group) * kGroupWeights + pair * kPairPlanes * kWeightPlane;
  }

  const float* filtersOf(int panel, const ThreadPart& part) const {
    const int column = panel * kPanelWidth;
    if (panels_.supplier == nullptr)
      return static_cast<const float*>(panels_.source) + column * conv_.depth();
    panels_.supplier(panels_.source, conv_.depth(), column, kPanelWidth, part.widened);
    return part.widened;
  }

  void makeWeights(const float* filters, int group, int pair, float* to) const {
    transformWeights(filters + group * kGroupChannels * kPanelWidth, conv_.inputChannels * kPanelWidth,
                     channelsOf(group), pair, to);
  }

  void keepWeights(int panel, const ThreadPart& part) const {
    const float* filters = filtersOf(panel, part);
    for (int group = 0; group < layout_.groups; ++group) {
      PLATEAU_PLAIN_LOOP
      for (int pair = 0; pair < kPairs; ++pair)
        makeWeights(filters, group, pair, keptWeights(panel, group, pair));
    }
  }

  void convolveBand(int band, int firstPanel, int panels, const ThreadPart& part) const {
    const int tiles = std::min(bandTiles_, layout_.tiles - band * bandTiles_);
    if (part.held.band != band) {
      part.held.band = band;
      // The rows that pad a product repeat the last tile.
      for (int row = 0; row < paddedPanelRows(tiles); ++row)
        holdTile(band * bandTiles_ + std::min(row, tiles - 1), row, part);
    }
    if (!part.held.areAllFinite) return;
    const int stride = conv_.outputChannels;
    const int rowStride = conv_.window.width.output * stride;
    for (int panel = firstPanel; panel < firstPanel + panels; ++panel) {
      multiply(panel, paddedPanelRows(tiles), part);
      const int column = panel * kPanelWidth;
      const Epilogue epilogue = shifted(conv_.epilogue, column, column);
      transformOutputs(part.sums, part.held.places, tiles,
                       {conv_.output + column, epilogue.bias, epilogue.addend, Bounds(epilogue.activation),
                        std::min(stride - column, kPanelWidth), stride, rowStride});
    }
    if (!needsFinish(conv_.epilogue)) return;
    const int column = firstPanel * kPanelWidth;
    const int columns = std::min(stride - column, panels * kPanelWidth);
    for (int tile = 0; tile < tiles; ++tile) {
      const Place& place = part.held.places[tile];
      for (int row = 0, offset = place.offset + column; row < place.rows; ++row, offset += rowStride)
        finish(shifted(conv_.epilogue, column, offset), conv_.output + offset, stride, place.pixels, columns);
    }
  }

  // Makes a tile one row of the band.
  void holdTile(int tile, int row, const ThreadPart& part) const {
    const WindowAxis height = conv_.window.height;
    const WindowAxis width = conv_.window.width;
    const int image = tile / tilesAlong(width) / tilesAlong(height);
    const int top = tile / tilesAlong(width) % tilesAlong(height) * kOutputs;
    const int left = tile % tilesAlong(width) * kOutputs;
    part.held.places[row] = {((image * height.output + top) * width.output + left) * conv_.outputChannels,
                             std::min(height.output - top, kOutputs),
                             std::min(width.output - left, kOutputs)};
    Patch patch;
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < kPoints; ++i) {
      const int y = top - height.pad + i;
      const unsigned columns = height.contains(y) ? width.input : 0;
      const float* line =
          conv_.input + (columns > 0 ? image * height.input + y : 0) * width.input * conv_.inputChannels;
      for (int j = 0; j < kPoints; ++j) {
        const unsigned x = left - width.pad + j;
        patch[j][i] = x < columns ? line + x * conv_.inputChannels : zeros_;
      }
    }
    for (int group = 0; group < layout_.groups; ++group) {
      float* to = part.inputs + group * kPlanes * inputPlane_ + row * layout_.tileStride;
      part.held.areAllFinite &=
          transformInputs(patch, group * kGroupChannels, channelsOf(group), to, inputPlane_);
    }
  }

  // The sums of every plane, for one panel.
  void multiply(int panel, int rows, const ThreadPart& part) const {
    const float* filters = layout_.keepsWeights ? nullptr : filtersOf(panel, part);
    PanelProducts products{.rows = rows,
                           .a = part.inputs,
                           .aStride = layout_.tileStride,
                           .count = kPairPlanes,
                           .aStep = inputPlane_,
                           .panelStep = kWeightPlane,
                           .cStep = kSumPlane};
    for (int group = 0; group < layout_.groups; ++group) {
      products.depth = channelsOf(group);
      products.addsToC = group > 0;
      PLATEAU_PLAIN_LOOP
      for (int pair = 0; pair < kPairs; ++pair, products.a += kPairPlanes * inputPlane_) {
        if (!layout_.keepsWeights) makeWeights(filters, group, pair, part.weights);
        products.panel = layout_.keepsWeights ? keptWeights(panel, group, pair) : part.weights;
        products.c = part.sums + pair * kPairPlanes * kSumPlane;
        multiplyPanelProducts(products);
      }
    }
  }

  const Convolution& conv_;
  const float* zeros_;
  Layout layout_;
  Panels panels_;
  float* kept_;
  float* threadParts_;
  int threadFloats_;
  int inputPlane_;
  int bandTiles_;
};

bool isInputFinite(const Convolution& conv, float* scratch) {
  constexpr int kTaskElements = 32 * 1024;
  const int count = conv.batch * conv.window.inputPixels() * conv.inputChannels;
  // Sums x * 0 over the input, which is 0 if every x is finite and NaN otherwise. Each thread keeps its own
  // sum.
  for (int thread = 0; thread < threadCount(); ++thread) scratch[thread * kGap] = 0;
  parallelFor(static_cast<int>(ceilDiv(count, kTaskElements)), [&](int task, int thread) {
    const float* from = conv.input + task * kTaskElements;
    const float* end = from + std::min(kTaskElements, count - task * kTaskElements);
    I32x4 bits{};
    for (; from != end; from += 4) bits |= reinterpret_cast<I32x4>(simd::load(from) * 0);
    scratch[thread * kGap] += simd::sumLanes(reinterpret_cast<F32x4>(bits));
  });
  for (int thread = 0; thread < threadCount(); ++thread) {
    if (scratch[thread * kGap] != 0) return false;
  }
  return true;
}

}  // namespace

bool suitsWinograd(const Convolution& conv) {
  const auto axisSuits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= kOutputs / 2;
  };
  const auto channelsSuit = [](int channels) { return channels >= kLeastChannels && channels % 4 == 0; };
  const auto& [depth, height, width] = conv.window;
  return !conv.transposed && conv.groups == 1 && depth.isIdentity() && depth.input == 1 &&
         axisSuits(height) && axisSuits(width) && height.output * width.output >= kLeastPixels &&
         channelsSuit(conv.inputChannels) && channelsSuit(conv.outputChannels);
}

int64_t winogradScratchBytes(const Convolution& conv) { return Layout(conv).mostFloats() * 4; }

bool convolveWinograd(const Convolution& conv, const float* zeros, std::byte* scratch) {
  auto* floats = reinterpret_cast<float*>(scratch);
  // The direct method cannot start afresh once an addend has been overwritten.
  if (conv.epilogue.addend == conv.output && !isInputFinite(conv, floats)) return false;
  return Winograd(conv, zeros, floats).run();
}

}  // namespace plateau::kernels
