#include "kernels/convolution/winograd_transforms.h"

#include "kernels/simd/side_by_side.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels::winograd {
namespace {

using simd::constant;
using simd::F32x4;
using simd::load;
using simd::multiplyAdd;
using simd::pin;
using simd::store;

// With these points, the worst rounding error is about a quarter of that with the usual 1 and 2.
constexpr float kNear = 0.75F;
constexpr float kFar = 2 * kNear;

// The objects below transform along one axis. They hold their constants, which then stay in registers.
template <float kPoint>
struct PointPair {
  [[gnu::always_inline]] F32x4 atPositive(F32x4 even, F32x4 odd) const {
    return multiplyAdd(odd, positive, even);
  }
  [[gnu::always_inline]] F32x4 atNegative(F32x4 even, F32x4 odd) const {
    return multiplyAdd(odd, negative, even);
  }

  F32x4 positive = constant<kPoint>();
  F32x4 negative = constant<-kPoint>();
};

struct InputTransform {
  // Calls put(point's number, value).
  template <typename Put>
  [[gnu::always_inline]] void operator()(const float* const (&d)[kPoints], Put put) const {
    const F32x4 d2 = load(d[2]);
    const F32x4 d4 = load(d[4]);
    F32x4 evenNear = multiplyAdd(d2, minusFarSquared, d4);
    pin(evenNear);
    put(4, multiplyAdd(multiplyAdd(load(d[0]), minusFarSquared, d2), minusNearSquared, evenNear));
    F32x4 evenFar = multiplyAdd(d2, minusNearSquared, d4);
    pin(evenFar);
    const F32x4 d1 = load(d[1]);
    const F32x4 d3 = load(d[3]);
    const F32x4 oddNear = multiplyAdd(d1, minusFarSquared, d3);
    put(0, near.atPositive(evenNear, oddNear));
    put(1, near.atNegative(evenNear, oddNear));
    put(5, multiplyAdd(oddNear, minusNearSquared, multiplyAdd(d3, minusFarSquared, load(d[5]))));
    const F32x4 oddFar = multiplyAdd(d1, minusNearSquared, d3);
    put(2, far.atPositive(evenFar, oddFar));
    put(3, far.atNegative(evenFar, oddFar));
  }

  PointPair<kNear> near;
  PointPair<kFar> far;
  F32x4 minusNearSquared = constant<-kNear * kNear>();
  F32x4 minusFarSquared = constant<-kFar * kFar>();
};

// Without each point's constant factor, which is applied to the far fewer sums instead.
struct WeightTransform {
  [[gnu::always_inline]] void operator()(const F32x4 (&g)[3], float* to) const {
    store(to + 4 * kWeightPlane, g[0]);
    store(to + 5 * kWeightPlane, g[2]);
    const F32x4 odd = g[1] * near;
    const F32x4 evenNear = multiplyAdd(g[2], nearSquared, g[0]);
    store(to, evenNear + odd);
    store(to + kWeightPlane, evenNear - odd);
    const F32x4 evenFar = multiplyAdd(g[2], farSquared, g[0]);
    store(to + 2 * kWeightPlane, far.atPositive(evenFar, g[1]));
    store(to + 3 * kWeightPlane, far.atNegative(evenFar, g[1]));
  }

  F32x4 near = constant<kNear>();
  PointPair<kFar> far;
  F32x4 nearSquared = constant<kNear * kNear>();
  F32x4 farSquared = constant<kFar * kFar>();
};

// It leaves out a factor of each output, which costs nothing where the bias is added.
struct OutputTransform {
  [[gnu::always_inline]] simd::Vectors<kOutputs> operator()(const float* from, int stride) const {
    simd::Vectors<kPoints> m;
    simd::setEach(m, [&](size_t i) { return load(from + i * stride); });
    const F32x4 evenNear = m[0] + m[1];
    const F32x4 oddNear = m[0] - m[1];
    const F32x4 evenFar = m[2] + m[3];
    const F32x4 oddFar = m[3] - m[2];
    return {multiplyAdd(m[4], atZero, multiplyAdd(evenFar, minusQuarter, evenNear)),
            multiplyAdd(oddFar, half, oddNear), evenNear - evenFar,
            multiplyAdd(m[5], atInfinity, oddNear + (oddFar + oddFar))};
  }

  F32x4 atZero = constant<-1.5F>();
  F32x4 atInfinity = constant<-6 * kNear>();
  F32x4 minusQuarter = constant<-0.25F>();
  F32x4 half = constant<0.5F>();
};

// The factors that both axes leave out, by the sum of an output's row and column.
constexpr auto kOutputFactors = [] {
  constexpr double kNearFactor = -1.0 / (6 * kNear * kNear * kNear * kNear);
  simd::Vectors<2 * kOutputs - 1> factors{};
  double factor = kNearFactor * kNearFactor;
  for (F32x4& lanes : factors) {
    const auto rounded = static_cast<float>(factor);
    lanes = F32x4{rounded, rounded, rounded, rounded};
    factor *= kNear;
  }
  return factors;
}();

}  // namespace

bool transformInputs(const Patch& patch, int firstChannel, int channels, float* to, int planeStride) {
  constexpr int kRow = kPoints * kGroupChannels;
  alignas(16) float halfway[kPoints * kRow];
  const InputTransform transform;
  PLATEAU_PLAIN_LOOP
  for (int column = 0; column < kPoints; ++column) {
    const float* pixels[kPoints];
    for (int i = 0; i < kPoints; ++i) pixels[i] = patch[column][i] + firstChannel;
    float* next = halfway + column * kGroupChannels;
    PLATEAU_PLAIN_LOOP
    for (int channel = 0; channel < channels; channel += 4, next += 4) {
      pin(next);
      const float* line[kPoints];
      for (int i = 0; i < kPoints; ++i) line[i] = pixels[i] + channel;
      transform(line, [&](int point, F32x4 value) { store(next + point * kRow, value); });
    }
  }
  F32x4 total{};
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < kPoints; ++row, to += kPoints * planeStride) {
    const float* from = halfway + row * kRow;
    PLATEAU_PLAIN_LOOP
    for (int channel = 0; channel < channels; channel += 4, from += 4) {
      pin(from);
      const float* line[kPoints];
      for (int i = 0; i < kPoints; ++i) line[i] = from + i * kGroupChannels;
      transform(line, [&](int point, F32x4 value) {
        store(to + point * planeStride + channel, value);
        // Between them, the last two points depend on every input.
        if (point >= 4) total += value;
      });
    }
  }
  return simd::sumLanes(total) * 0 == 0;
}

void transformWeights(const float* filters, int tapStride, int channels, int pair, float* to) {
  const WeightTransform transform;
  float* const end = to + channels * kPanelWidth;
  if (pair == kPairs - 1) {
    PLATEAU_PLAIN_LOOP
    for (; to != end; to += 4, filters += 4) {
      pin(to);
      for (int row = 0; row < 2; ++row) {
        const float* taps = filters + row * 6 * tapStride;
        transform({load(taps), load(taps + tapStride), load(taps + 2 * tapStride)},
                  to + row * kPoints * kWeightPlane);
      }
    }
    return;
  }
  const F32x4 point = simd::splat(pair == 0 ? kNear : kFar);
  const F32x4 square = point * point;
  PLATEAU_PLAIN_LOOP
  for (; to != end; to += 4, filters += 4) {
    pin(to);
    F32x4 positive[3];
    F32x4 negative[3];
    const float* top = filters;
    for (int i = 0; i < 3; ++i, top += tapStride) {
      pin(top);
      const F32x4 even = multiplyAdd(load(top + 6 * tapStride), square, load(top));
      const F32x4 odd = load(top + 3 * tapStride) * point;
      pin(positive[i] = even + odd);
      pin(negative[i] = even - odd);
    }
    transform(positive, to);
    transform(negative, to + kPoints * kWeightPlane);
  }
}

void transformOutputs(float* sums, const Place* places, int tiles, const Outputs& outputs) {
  constexpr int kRow = kPoints * kSumPlane;
  const OutputTransform transform;
  PLATEAU_PLAIN_LOOP
  for (int column = 0; column < kPoints; ++column) {
    float* at = sums + column * kSumPlane;
    PLATEAU_PLAIN_LOOP
    for (const float* end = at + tiles * kPanelWidth; at != end; at += 4) {
      pin(at);
      const auto line = transform(at, kRow);
      for (int i = 0; i < kOutputs; ++i) store(at + i * kRow, line[i]);
    }
  }
  const F32x4 lowest = simd::splat(outputs.bounds.lowest);
  const F32x4 highest = simd::splat(outputs.bounds.highest);
  const int pixelStride = outputs.pixelStride;
  const int rowStride = outputs.rowStride;
  const bool hasAddend = outputs.addend != nullptr;
  PLATEAU_PLAIN_LOOP
  for (int index = 0; index < 2 * tiles; ++index) {
    const int lane = index % 2 * 4;
    if (lane == outputs.columns) continue;
    const auto [first, rows, pixels] = places[index / 2];
    const F32x4 bias = outputs.bias != nullptr ? load(outputs.bias + lane) : F32x4{};
    const float* from = sums + 4 * index;
    float* to = outputs.data + first + lane;
    PLATEAU_PLAIN_LOOP
    for (int row = 0; row < rows; ++row, from += kRow, to += rowStride) {
      pin(from);
      auto line = transform(from, kSumPlane);
      simd::setEach(line, [&](size_t i) { return multiplyAdd(line[i], kOutputFactors[row + i], bias); });
      if (hasAddend) {
        const float* addend = outputs.addend + (to - outputs.data);
#pragma unroll
        for (int i = 0; i < kOutputs; ++i, addend += pixelStride) {
          line[i] += load(addend);
          if (i + 1 == pixels) break;
        }
      }
      float* next = to;
#pragma unroll
      for (int i = 0; i < kOutputs; ++i, next += pixelStride) {
        pin(next);
        store(next, simd::min(simd::max(line[i], lowest), highest));
        if (i + 1 == pixels) break;
      }
    }
  }
}

}  // namespace plateau::kernels::winograd
