// Convolution, or its transpose, with few output channels in a group. The product's tile is eight
// channels wide and would mostly compute nothing, so here vectors run along the pixels: see staged_tile.h.
#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/convolution/staged_tile.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kChannelsAtOnce = 4;
// Each of the two buffers, the staged inputs and the sums. Together they fit the first-level cache.
constexpr int kBufferFloats = 4096;
constexpr int kMostTerms = 2048;
// Beyond this, conv_frames.cpp is faster.
constexpr int kMostTransposedTaps = 128;

// One tap of one staged channel.
struct Term {
  int input;
  int weight;
};

// From one run of sums to the next that shares its inputs, and from its weights to the next one's.
struct Spacing {
  int sums;
  int weights;
};

// Adds the terms to kOutputs runs of `length` sums.
template <int kOutputs, int kRun = kStagedRun>
[[gnu::noinline]] void addTerms(const Term* first, const Term* end, const float* inputs, const float* weights,
                                float* sums, Spacing spacing, int length) {
  constexpr int kVectors = kRun / 4;
  PLATEAU_PLAIN_LOOP
  for (const float* last = inputs + length; inputs != last; inputs += kRun, sums += kRun) {
    F32x4 held[kOutputs][kVectors];
    for (int output = 0; output < kOutputs; ++output) {
      for (int v = 0; v < kVectors; ++v) held[output][v] = simd::load(sums + output * spacing.sums + 4 * v);
    }
    PLATEAU_PLAIN_LOOP
    for (const Term* term = first; term != end; ++term) {
      const float* from = inputs + term->input;
      const float* weight = weights + term->weight;
      simd::pin(from);
      simd::pin(weight);
      F32x4 factors[kOutputs];
      for (int output = 0; output < kOutputs; ++output)
        factors[output] = simd::splat(weight[output * spacing.weights]);
      for (int v = 0; v < kVectors; ++v) {
        const F32x4 value = simd::load(from + 4 * v);
        for (int output = 0; output < kOutputs; ++output) {
          held[output][v] = simd::multiplyAdd(value, factors[output], held[output][v]);
          simd::pin(held[output][v]);
        }
      }
    }
    for (int output = 0; output < kOutputs; ++output) {
      for (int v = 0; v < kVectors; ++v) simd::store(sums + output * spacing.sums + 4 * v, held[output][v]);
    }
  }
}

void addStrided(float* row, const float* addend, int stride, int count) {
  if (stride == 1) return addTo(row, addend, count);
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) row[i] += addend[i * stride];
}

int channelsAtOnce(const Convolution& conv) { return std::clamp(conv.inputChannels, 1, kChannelsAtOnce); }
int stagedSpacing(const Convolution& conv) { return kBufferFloats / channelsAtOnce(conv); }
int sumSpacing(const Convolution& conv) { return kBufferFloats / conv.outputChannels; }

// Planar rows that need no padding and no halo are already what staging would make of them. Only the sums
// then limit a tile, and longer runs are read faster.
bool readsInPlace(const Convolution& conv) {
  return conv.isPlanar && StagedAxis(conv.window.height, conv.transposed).isUnchanged() &&
         StagedAxis(conv.window.width, conv.transposed).isUnchanged();
}

StagedTiles tilesOf(const Convolution& conv) {
  return {conv.window, conv.transposed, readsInPlace(conv) ? 2 * kBufferFloats : stagedSpacing(conv),
          sumSpacing(conv)};
}

class ThinConvolution {
 public:
  explicit ThinConvolution(const Convolution& conv)
      : conv_(conv),
        tiles_(tilesOf(conv)),
        inPlace_(readsInPlace(conv)),
        phases_(tiles_.y.outputPhases * tiles_.x.outputPhases) {
    // Within a phase the terms go channel by channel, so that fewer channels take a prefix of them.
    const int width = conv.window.width.kernel;
    int count = 0;
    for (int phase = 0; phase < phases_; ++phase) {
      firstTerms_[phase] = count;
      for (int channel = 0; channel < channelsAtOnce(conv); ++channel) {
        PLATEAU_PLAIN_LOOP
        for (int tap = 0; tap < conv.window.taps(); ++tap) {
          if (tiles_.y.outputPhase(tap / width) * tiles_.x.outputPhases + tiles_.x.outputPhase(tap % width) !=
              phase)
            continue;
          terms_[count] = {channel * stagedSpacing(conv) + tiles_.tapOffset(tap / width, tap % width),
                           (tap * conv.inputChannels + channel) * kPanelWidth};
          if (inPlace_) inPlaceTerms_[count] = {channel * conv.window.inputPixels(), terms_[count].weight};
          ++count;
        }
      }
    }
    firstTerms_[phases_] = count;
  }

  void run() const {
    // Groups are innermost, since channels-last they share their cache lines.
    const int tiles = tiles_.count();
    const int64_t cost = int64_t{conv_.window.outputPixels() / tiles} * conv_.depth();
    parallelItems(conv_.batch * tiles * conv_.groups, cost, [&](int item, int) {
      convolveTile(item / conv_.groups / tiles, item % conv_.groups,
                   tiles_.tile(item / conv_.groups % tiles));
    });
  }

 private:
  // Where one channel of one image starts, in an array of `channels` channels.
  int channelOffset(int image, int channel, int channels, int pixels) const {
    return image * channels * pixels + channel * (conv_.isPlanar ? pixels : 1);
  }

  const float* weightsOf(int group) const {
    const auto* first = reinterpret_cast<const float*>(conv_.weights.elements);
    const int panel = conv_.depth() * kPanelWidth;
    return conv_.isDepthwise() ? first + group / kPanelWidth * panel + group % kPanelWidth
                               : first + group * panel;
  }

  void stage(int image, int firstChannel, int channels, const StagedTiles::Tile& tile, float* staged) const {
    const int pixelStride = conv_.isPlanar ? 1 : conv_.inputStride();
    const auto start = [&](int channel) {
      return conv_.input +
             channelOffset(image, firstChannel + channel, conv_.inputStride(), conv_.window.inputPixels());
    };
    if (channels == 4 && !conv_.isPlanar)
      return tiles_.stageFour(tile, start(0), pixelStride, staged, stagedSpacing(conv_));
    PLATEAU_PLAIN_LOOP
    for (int channel = 0; channel < channels; ++channel)
      tiles_.stage(tile, start(channel), pixelStride, 0, staged + channel * stagedSpacing(conv_));
  }

  void stageLastRun(const float* from, int channels, int count, float* staged) const {
    PLATEAU_PLAIN_LOOP
    for (int channel = 0; channel < channels;
         ++channel, from += conv_.window.inputPixels(), staged += stagedSpacing(conv_)) {
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < kStagedRun; ++i) staged[i] = i < count ? from[i] : 0;
    }
  }

  // Two runs of sums at a time share each load of an input: those of two output channels or, for an odd one
  // out, of two neighbouring phases that read the same pixels. The runs are `length` apart, and their first
  // `count` sums are added to.
  [[gnu::noinline]] void addChannels(const Term* terms, int channels, const float* inputs,
                                     const float* weights, float* sums, int length, int count) const {
    if (count == 0) return;
    const int outputs = conv_.outputChannels;
    const WindowAxis& width = conv_.window.width;
    const bool pairsPhases = conv_.transposed && width.kernel % width.stride == 0 && width.dilation == 1;
    for (int phase = 0; phase < phases_; ++phase) {
      const Term* first = terms + firstTerms_[phase];
      const Term* end =
          first + (firstTerms_[phase + 1] - firstTerms_[phase]) / channelsAtOnce(conv_) * channels;
      float* run = sums + phase * length;
      int output = 0;
      for (; output + 1 < outputs; output += 2, run += 2 * sumSpacing(conv_))
        addTerms<2>(first, end, inputs, weights + output, run, {sumSpacing(conv_), 1}, count);
      const int column = phase % width.stride;
      if (output == outputs || (pairsPhases && column % 2 == 1)) continue;
      if (pairsPhases && column + 1 < width.stride) {
        addTerms<2>(first, end, inputs, weights + output, run, {length, conv_.inputChannels * kPanelWidth},
                    count);
        continue;
      }
      // With only four sums, each would wait for its last addition.
      const int wide = count / (2 * kStagedRun) * (2 * kStagedRun);
      addTerms<1, 2 * kStagedRun>(first, end, inputs, weights + output, run, {}, wide);
      if (wide < count) addTerms<1>(first, end, inputs + wide, weights + output, run + wide, {}, kStagedRun);
    }
  }

  [[gnu::noinline]] void convolveTile(int image, int group, const StagedTiles::Tile& tile) const {
    alignas(16) float staged[kBufferFloats];
    // [output channel, phase, position]
    alignas(16) float sums[kBufferFloats];
    const int outputs = conv_.outputChannels;
    const int spacing = sumSpacing(conv_);
    const int length = tiles_.runLength(tile);
    for (int output = 0; output < outputs; ++output) {
      const float* bias = conv_.epilogue.bias;
      const F32x4 start = simd::splat(bias != nullptr ? bias[group * outputs + output] : 0);
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < phases_ * length; i += 4) simd::store(sums + output * spacing + i, start);
    }
    const int pixels = conv_.window.inputPixels();
    const int firstPixel = tile.top * conv_.window.width.input + tile.left;
    // In place, only a last run that would pass the end of the image is staged.
    const int unstaged = !inPlace_ ? 0 : length <= pixels - firstPixel ? length : length - kStagedRun;
    for (int channel = 0; channel < conv_.inputChannels; channel += kChannelsAtOnce) {
      const int channels = std::min(kChannelsAtOnce, conv_.inputChannels - channel);
      const int first = group * conv_.inputChannels + channel;
      const float* weights = weightsOf(group) + channel * kPanelWidth;
      if (inPlace_) {
        const float* from =
            conv_.input + channelOffset(image, first, conv_.inputStride(), pixels) + firstPixel;
        addChannels(inPlaceTerms_, channels, from, weights, sums, length, unstaged);
        if (unstaged < length)
          stageLastRun(from + unstaged, channels, pixels - firstPixel - unstaged, staged);
      } else {
        stage(image, first, channels, tile, staged);
      }
      addChannels(terms_, channels, staged, weights, sums + unstaged, length, length - unstaged);
    }
    PLATEAU_PLAIN_LOOP
    for (int output = 0; output < outputs; ++output)
      writeChannel(image, group * outputs + output, tile, sums + output * spacing, staged);
  }

  // `spare` is where the phases of a row are interleaved.
  [[gnu::noinline]] void writeChannel(int image, int channel, const StagedTiles::Tile& tile, float* sums,
                                      float* spare) const {
    const StagedAxis& y = tiles_.y;
    const StagedAxis& x = tiles_.x;
    const int length = tiles_.runLength(tile);
    const int left = x.firstOutput + tile.left * x.outputPhases;
    const int begin = std::max(left, 0);
    const int count = std::min(tile.columns * x.outputPhases, x.window.output - left) - (begin - left);
    const int stride = conv_.isPlanar ? 1 : conv_.outputStride();
    const int start = channelOffset(image, channel, conv_.outputStride(), conv_.window.outputPixels());
    for (int line = 0; line < tile.rows * y.outputPhases; ++line) {
      const int outputY = y.firstOutput + tile.top * y.outputPhases + line;
      if (outputY < 0 || outputY >= y.window.output) continue;
      float* row =
          sums + line % y.outputPhases * x.outputPhases * length + line / y.outputPhases * tiles_.pitch();
      if (const int phases = x.outputPhases; phases > 1) {
        int paired = 0;
        PLATEAU_PLAIN_LOOP
        for (; phases == 2 && paired + 4 <= tile.columns; paired += 4) {
          const F32x4 even = simd::load(row + paired);
          const F32x4 odd = simd::load(row + length + paired);
          simd::store(spare + 2 * paired, __builtin_shufflevector(even, odd, 0, 4, 1, 5));
          simd::store(spare + 2 * paired + 4, __builtin_shufflevector(even, odd, 2, 6, 3, 7));
        }
        for (int phase = 0; phase < phases; ++phase) {
          PLATEAU_PLAIN_LOOP
          for (int i = paired; i < tile.columns; ++i) spare[i * phases + phase] = row[phase * length + i];
        }
        row = spare + (begin - left);
      }
      writeRow(row, count, channel, start + (outputY * x.window.output + begin) * stride, stride);
    }
  }

  void writeRow(float* row, int count, int channel, int offset, int stride) const {
    const Epilogue& epilogue = conv_.epilogue;
    if (epilogue.addend != nullptr) addStrided(row, epilogue.addend + offset, stride, count);
    if (epilogue.activation.kind != Activation::Kind::None) activate(epilogue.activation, row, row, count);
    if (epilogue.scale != nullptr) {
      const float scale = epilogue.scale[channel];
      const float shift = epilogue.shift[channel];
      PLATEAU_VECTOR_LOOP
      for (int i = 0; i < count; ++i) row[i] = row[i] * scale + shift;
    }
    if (epilogue.lateAddend != nullptr) addStrided(row, epilogue.lateAddend + offset, stride, count);
    float* to = conv_.output + offset;
    int i = 0;
    PLATEAU_PLAIN_LOOP
    for (; stride == 1 && i + 4 <= count; i += 4) simd::store(to + i, simd::load(row + i));
    PLATEAU_PLAIN_LOOP
    for (; i < count; ++i) to[i * stride] = row[i];
  }

  const Convolution& conv_;
  StagedTiles tiles_;
  bool inPlace_;
  int phases_;
  Term terms_[kMostTerms];
  // The same terms, for inputs that are read where they are. Only a transposed window then has several taps.
  Term inPlaceTerms_[kChannelsAtOnce * kMostTransposedTaps];
  // Each phase has at least one run of sums.
  int firstTerms_[kBufferFloats / kStagedRun + 1];
};

}  // namespace

bool isThin(const Convolution& conv) {
  // Where each input meets few weights, changing its layout would take longer than a half-empty tile.
  const auto readsOnce = [&](const WindowAxis& axis) {
    return axis.kernel == (conv.transposed ? axis.stride : 1);
  };
  const bool isBrief =
      readsOnce(conv.window.height) && readsOnce(conv.window.width) && conv.inputChannels >= 16;
  if (conv.outputChannels < 1 || conv.outputChannels > (isBrief ? kPanelWidth - 1 : kMostStagedOutputs) ||
      conv.suppliesPanels())
    return false;
  if (conv.window.taps() > (conv.transposed ? kMostTransposedTaps : kMostTerms / channelsAtOnce(conv)))
    return false;
  // With four channels or more, the depthwise kernel fills its vectors.
  return (!conv.isDepthwise() || conv.groups < 4) &&
         StagedTiles(conv.window, conv.transposed, stagedSpacing(conv), sumSpacing(conv)).fit();
}

void convolveThin(const Convolution& conv) { ThinConvolution(conv).run(); }

}  // namespace plateau::kernels
