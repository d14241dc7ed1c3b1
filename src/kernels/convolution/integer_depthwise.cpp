// A depthwise convolution of 8-bit codes. Two taps of a channel are widened side by side, and multiplied by
// their two weights at once.
#include <algorithm>

#include "kernels/products/product_kernels.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::I16x8;
using simd::I32x4;
using simd::U32x4;
using simd::U8x16;

// Channels are multiplied a vector of codes at a time.
constexpr int kLanes = 16;
// The sums of a run of pixels are finished together. They should stay in the first-level cache.
constexpr int kCachedSums = 2048;
constexpr int kLeastRunPixels = 4;

// Where the parts of the scratch start, in bytes. The weights come first: for each vector of channels, the
// sums to start from, and then each pair of taps, less their zero points.
struct Plan {
  explicit Plan(const IntegerGemm& product)
      : taps(product.a.window != nullptr ? product.a.window->taps() : 1),
        pairs((taps + 1) / 2),
        channels(roundUp(product.columns, kLanes)),
        vectorBytes(int64_t{pairs + 1} * kLanes * 4),
        offsets(channels / kLanes * vectorBytes),
        work(offsets + roundUp(int64_t{pairs} * 4 * 4, 64)),
        sums(std::max<int64_t>(kCachedSums, kLeastRunPixels * channels)),
        workBytes(sums * 4 + roundUp(gatheredRowBytes(product.depth), 64)) {}

  int taps;
  int pairs;
  int64_t channels;  // In whole vectors.
  int64_t vectorBytes;
  // Of each tap from the first: in the images, and then in a gathered window.
  int64_t offsets;
  // Each thread has so many sums, and a gathered window.
  int64_t work;
  int64_t sums;
  int64_t workBytes;
};

void spreadWeights(const IntegerGemm& product, const Plan& plan, int16_t* to) {
  const auto zero = static_cast<uint8_t>(product.a.zero ^ (product.a.isSigned ? 128 : 0));
  const I16x8 lessZero = I16x8{} - static_cast<int16_t>(zero);
  const auto panelBytes = static_cast<size_t>(roundUp(plan.taps, 4) * kPanelWidth);
  PLATEAU_PLAIN_LOOP
  for (int channel = 0; channel < product.columns; channel += 4) {
    const int8_t* units = product.b + channel / kPanelWidth * panelBytes + channel % kPanelWidth * 4;
    int16_t* start = to + channel / kLanes * (plan.vectorBytes / 2) + channel % kLanes * 2;
    const I16x8 zeros = simd::inBothHalves(simd::load<U32x4>(product.perColumn.zeros + channel));
    I32x4 sums{};
    PLATEAU_PLAIN_LOOP
    for (int pair = 0; pair < plan.pairs; ++pair) {
      const U32x4 bytes = simd::load<U32x4>(units + pair / 2 * 4 * kPanelWidth) >> (pair % 2 * 16);
      const I16x8 weights = simd::oddBytes(((bytes << 8) & 0xFFFFU) | bytes << 16) - zeros;
      const auto kept = reinterpret_cast<I16x8>(U32x4{} + (2 * pair + 1 < plan.taps ? ~0U : 0xFFFFU));
      simd::store(start + (pair + 1) * 2 * kLanes, weights & kept);
      sums += simd::dotPairs(weights & kept, lessZero);
    }
    simd::store(start, sums);
  }
}

// One pixel's channels, whose taps lie at `offsets`. `flip` is toggled in every code.
[[gnu::always_inline]] inline void sumTaps(const uint8_t* codes, const int* offsets, int pairs, U8x16 flip,
                                           const int16_t* weights, int channels, int32_t* to) {
  PLATEAU_PLAIN_LOOP
  for (const uint8_t* end = codes + channels; codes < end; codes += kLanes, to += kLanes) {
    I32x4 sums[4];
    simd::pin(weights);
    for (int i = 0; i < 4; ++i) sums[i] = simd::load<I32x4>(weights + 8 * i);
    weights += 2 * kLanes;
    const int* offset = offsets;
    PLATEAU_PLAIN_LOOP
    do {
      simd::pin(weights);
      simd::pin(offset);
      const U8x16 a = simd::load<U8x16>(codes + offset[0]) ^ flip;
      const U8x16 b = simd::load<U8x16>(codes + offset[1]) ^ flip;
      const U8x16 both[] = {
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
          __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
      for (int i = 0; i < 4; ++i)
        sums[i] += simd::dotPairs(simd::widenBytes(both[i / 2], i % 2), simd::load<I16x8>(weights + 8 * i));
      weights += 2 * kLanes;
      offset += 2;
    } while (offset != offsets + 2 * pairs);
    for (int i = 0; i < 4; ++i) simd::store(to + 4 * i, sums[i]);
  }
}

// An odd number of taps is made even with the first one, at a weight of zero.
void listOffsets(const Window3d& window, const Plan& plan, int channels, int* offsets) {
  const auto& [deep, high, wide] = window;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < 2 * plan.pairs; ++i) {
    const int tap = i % plan.taps;
    const int line = tap / wide.kernel;
    // It wraps only for a window that never lies inside the images.
    const size_t y = static_cast<size_t>(line / high.kernel) * deep.dilation * high.input +
                     static_cast<size_t>(line % high.kernel) * high.dilation;
    offsets[i] = static_cast<int>((y * wide.input + static_cast<size_t>(tap % wide.kernel) * wide.dilation) *
                                  channels);
    offsets[2 * plan.pairs + i] = tap * channels;
  }
}

// One line of the output's pixels.
void convolveLine(const IntegerGemm& product, const Window3d& window, const Plan& plan, int line,
                  const std::byte* scratch, int32_t* sums) {
  const auto& [deep, high, wide] = window;
  const int channels = product.columns;
  const auto stride = static_cast<int>(plan.channels);
  const int y = line % high.output;
  const int z = line / high.output % deep.output;
  const int image = line / high.output / deep.output;
  const bool isInside = deep.interiorFrom(z) > 0 && high.interiorFrom(y) > 0;
  const int inputLine = isInside ? (image * deep.input + deep.origin(z)) * high.input + high.origin(y) : 0;
  const auto* offsets = reinterpret_cast<const int*>(scratch + plan.offsets);
  // Whole vectors are read, so no window may start later than this.
  const int64_t lastStart = int64_t{product.rows / window.outputPixels()} * window.inputPixels() * channels -
                            offsets[plan.taps - 1] - stride;
  auto* gathered = reinterpret_cast<uint8_t*>(sums + plan.sums);
  const int run = static_cast<int>(plan.sums) / stride;

  for (int left = 0; left < wide.output; left += run) {
    const int pixels = std::min(run, wide.output - left);
    PLATEAU_PLAIN_LOOP
    for (int x = left; x < left + pixels; ++x) {
      const int64_t start = (int64_t{inputLine} * wide.input + wide.origin(x)) * channels;
      const bool isInPlace = isInside && wide.contains(wide.origin(x)) &&
                             wide.contains(wide.origin(x) + (wide.kernel - 1) * wide.dilation) &&
                             start <= lastStart;
      if (!isInPlace) gatherRow(product.a, line * wide.output + x, product.depth, gathered);
      sumTaps(isInPlace ? product.a.data + start : gathered, offsets + (isInPlace ? 0 : 2 * plan.pairs),
              plan.pairs, U8x16{} + static_cast<uint8_t>(isInPlace && product.a.isSigned ? 128 : 0),
              reinterpret_cast<const int16_t*>(scratch), channels, sums + (x - left) * stride);
    }
    finishRows(product, line * wide.output + left, pixels, 0, channels, sums, stride);
  }
}

int64_t scratchBytes(const IntegerGemm& product) {
  if (!product.isDepthwise) return 0;
  const Plan plan(product);
  return plan.work + plan.workBytes * threadCount();
}

void multiply(const IntegerGemm& product, std::byte* scratch) {
  const Plan plan(product);
  // Without a window, each pixel is an image.
  const Window3d window = product.a.window != nullptr ? *product.a.window : Window3d{};
  spreadWeights(product, plan, reinterpret_cast<int16_t*>(scratch));
  listOffsets(window, plan, product.columns, reinterpret_cast<int*>(scratch + plan.offsets));
  parallelItems(product.rows / window.width.output, int64_t{window.width.output} * product.depth,
                [&](int line, int thread) {
                  convolveLine(product, window, plan, line, scratch,
                               reinterpret_cast<int32_t*>(scratch + plan.work + plan.workBytes * thread));
                });
}

}  // namespace

constinit const IntegerKernel kIntegerDepthwiseKernel{
    .suits = [](const IntegerGemm& product) { return product.isDepthwise; },
    .scratchBytes = scratchBytes,
    .multiply = multiply};

}  // namespace plateau::kernels
