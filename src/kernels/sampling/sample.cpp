#include "kernels/sampling/sample.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <type_traits>

#include "kernels/sampling/cubic.h"
#include "kernels/sampling/sample_inside.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// Adds weight * pixel to `result`, or keeps the larger of the two.
template <typename T>
[[gnu::noinline]] void gather(const T* pixel, T weight, bool isMax, int channels, T* result) {
  int i = 0;
  if constexpr (std::is_same_v<T, float>) {
    PLATEAU_PLAIN_LOOP
    for (; i + 4 <= channels; i += 4) {
      const simd::F32x4 share = simd::load(pixel + i) * weight;
      const simd::F32x4 held = simd::load(result + i);
      simd::store(result + i, isMax ? simd::max(held, share) : held + share);
    }
  }
  PLATEAU_PLAIN_LOOP
  for (; i < channels; ++i)
    result[i] = isMax ? std::max(result[i], pixel[i] * weight) : result[i] + pixel[i] * weight;
}

template <typename T>
void setAll(T* values, int count, T value) {
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) values[i] = value;
}

// Any coordinate, NaN too, as one that converts to an integer.
template <typename T>
T bounded(T value) {
  constexpr T kFar = 0x1p29;
  return value > -kFar ? std::min(value, kFar) : -kFar;
}

// The pixels of one axis that share in a sample.
template <typename T>
struct Taps {
  int count = 0;
  int indices[4];
  T weights[4];
};

// -1 where the padding is zeros.
[[gnu::noinline]] int indexOfPadding(const GridSample& sample, int index, int size) {
  if (sample.padding == GridSample::Padding::Zeros || size == 0) return -1;
  if (sample.padding == GridSample::Padding::Border || size == 1) return std::clamp(index, 0, size - 1);
  const int64_t period = 2 * int64_t{sample.alignsCorners ? size - 1 : size};
  const int64_t phase = (index % period + period) % period;
  return static_cast<int>(phase < size ? phase : period - phase - (sample.alignsCorners ? 0 : 1));
}

[[gnu::always_inline]] inline int paddedIndex(const GridSample& sample, int index, int size) {
  return index >= 0 && index < size ? index : indexOfPadding(sample, index, size);
}

template <typename T>
T gridPosition(const GridSample& sample, T coordinate, int size) {
  return bounded(sample.positionOf(coordinate, static_cast<T>(size)));
}

template <typename T>
[[gnu::noinline]] Taps<T> gridTaps(const GridSample& sample, T coordinate, int size) {
  using Mode = GridSample::Mode;
  const T at = gridPosition(sample, coordinate, size);
  const T below = sample.mode == Mode::Nearest ? std::nearbyint(at) : std::floor(at);
  const int first = sample.mode == Mode::Cubic ? -1 : 0;
  const int last = sample.mode == Mode::Nearest ? 0 : 1 - first;
  Taps<T> taps;
  PLATEAU_PLAIN_LOOP
  for (int offset = first; offset <= last; ++offset) {
    const int index = paddedIndex(sample, static_cast<int>(below) + offset, size);
    if (index < 0) continue;
    const T distance = std::fabs(at - below - static_cast<T>(offset));
    taps.indices[taps.count] = index;
    taps.weights[taps.count++] = sample.mode == Mode::Cubic    ? cubicWeight<T>(distance, -0.75)
                                 : sample.mode == Mode::Linear ? 1 - distance
                                                               : 1;
  }
  return taps;
}

template <typename T>
void gatherTaps(const GridSample& sample, const Taps<T>* taps, int axis, size_t pixel, T weight,
                const T* input, T* result) {
  if (axis == sample.rank)
    return gather(input + pixel * sample.channels, weight, false, sample.channels, result);
  for (int i = 0; i < taps[axis].count; ++i) {
    gatherTaps(sample, taps, axis + 1, pixel * sample.sizes[axis] + taps[axis].indices[i],
               weight * taps[axis].weights[i], input, result);
  }
}

// These write a point's shares, and return how many.
[[gnu::always_inline]] inline int findLinearShares(const GridSample& sample, const float* point,
                                                   Share* shares) {
  const int height = sample.sizes[0];
  const int width = sample.sizes[1];
  const float x = gridPosition(sample, point[0], width);
  const float y = gridPosition(sample, point[1], height);
  const float left = std::floor(x);
  const float top = std::floor(y);
  const float across[] = {1 - (x - left), x - left};
  const float down[] = {1 - (y - top), y - top};
  const int columns[] = {paddedIndex(sample, static_cast<int>(left), width),
                         paddedIndex(sample, static_cast<int>(left) + 1, width)};
  const int rows[] = {paddedIndex(sample, static_cast<int>(top), height),
                      paddedIndex(sample, static_cast<int>(top) + 1, height)};
  int count = 0;
  for (int corner = 0; corner < 4; ++corner) {
    if ((rows[corner / 2] | columns[corner % 2]) < 0) continue;
    shares[count++] = {rows[corner / 2] * width + columns[corner % 2], down[corner / 2] * across[corner % 2]};
  }
  return count;
}

[[gnu::noinline]] int findNearestShare(const GridSample& sample, const float* point, Share* shares) {
  const auto nearest = [&](float coordinate, int size) {
    return paddedIndex(sample, static_cast<int>(std::nearbyint(gridPosition(sample, coordinate, size))),
                       size);
  };
  const int column = nearest(point[0], sample.sizes[1]);
  const int row = nearest(point[1], sample.sizes[0]);
  *shares = {row * sample.sizes[1] + column, 1};
  return (row | column) < 0 ? 0 : 1;
}

// One axis of a cubic sample. A pixel in the padding of zeros has the index -1.
[[gnu::noinline]] void findCubicTaps(const GridSample& sample, float coordinate, int size, Share* taps) {
  const float at = gridPosition(sample, coordinate, size);
  const float below = std::floor(at);
  const simd::F32x4 weights = cubicWeights(at - below, -0.75F);
  for (int i = 0; i < 4; ++i)
    taps[i] = {paddedIndex(sample, static_cast<int>(below) + i - 1, size), weights[i]};
}

int findCubicShares(const GridSample& sample, const float* point, Share* shares) {
  const int width = sample.sizes[1];
  Share columns[4];
  Share rows[4];
  findCubicTaps(sample, point[0], width, columns);
  findCubicTaps(sample, point[1], sample.sizes[0], rows);
  Share* next = shares;
  PLATEAU_PLAIN_LOOP
  for (const Share row : rows) {
    for (const Share column : columns) {
      *next = {row.pixel * width + column.pixel, row.weight * column.weight};
      next += (row.pixel | column.pixel) < 0 ? 0 : 1;
    }
  }
  return static_cast<int>(next - shares);
}

// `read` gives four channels of a pixel.
template <typename Read>
[[gnu::always_inline]] inline simd::F32x4 blend(const Share* shares, int count, const Read& read) {
  const auto term = [&](int i) { return read(shares[i].pixel) * shares[i].weight; };
  if (count == 4) return term(0) + term(1) + term(2) + term(3);
  simd::F32x4 sum{};
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

// The same for sixteen shares in four planes, where each four of them are neighbours in a row.
[[gnu::always_inline]] inline simd::F32x4 blendSquare(const Share* shares, const float* const* planes) {
  simd::F32x4 sums[4] = {};
  PLATEAU_PLAIN_LOOP
  for (const Share* row = shares; row != shares + 16; row += 4) {
    const simd::F32x4 weights = __builtin_shufflevector(simd::load(row), simd::load(row + 2), 1, 3, 5, 7);
    for (int plane = 0; plane < 4; ++plane) sums[plane] += simd::load(planes[plane] + row->pixel) * weights;
  }
  simd::transpose(sums[0], sums[1], sums[2], sums[3]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The shares of a strip of points are found once, and then serve every channel.
void sampleFlat(const GridSample& sample, const float* input, const float* grid, float* output) {
  using Mode = GridSample::Mode;
  constexpr int kStripShares = 4 * kMostInsidePoints;
  const int spacing = sample.mode == Mode::Cubic ? 16 : 4;
  const int strip = kStripShares / spacing;
  const int strips = (sample.points - 1) / strip + 1;
  const int channels = sample.channels;
  const int pixels = sample.sizes[0] * sample.sizes[1];
  parallelItems(sample.images * strips, (int64_t{channels} + 8) * strip, [&](int item, int) {
    const int image = item / strips;
    const int first = item % strips * strip;
    const float* points = grid + 2 * (image * sample.points + first);
    const float* from = input + image * channels * pixels;
    float* to = output + image * channels * sample.points;
    // The strip's points that are still to do.
    uint16_t rest[kMostInsidePoints];
    int count = std::min(strip, sample.points - first);
    if (sample.mode == Mode::Linear && (sample.isPlanar || channels == 1)) {
      count = sampleInside(sample, from, points, count, to + first, rest);
    } else {
      std::iota(rest, rest + count, 0);
    }
    Share shares[kStripShares];
    uint8_t counts[kStripShares / 4];
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) {
      const float* point = points + 2 * rest[i];
      Share* own = shares + i * spacing;
      counts[i] = sample.mode == Mode::Linear    ? findLinearShares(sample, point, own)
                  : sample.mode == Mode::Nearest ? findNearestShare(sample, point, own)
                                                 : findCubicShares(sample, point, own);
    }
    int channel = 0;
    if (!sample.isPlanar) {
      channel = channels & ~3;
      for (int i = 0; i < count; ++i) {
        PLATEAU_PLAIN_LOOP
        for (int at = 0; at < channel; at += 4) {
          simd::store(to + (first + rest[i]) * channels + at,
                      blend(shares + i * spacing, counts[i],
                            [&](int pixel) { return simd::load(from + pixel * channels + at); }));
        }
      }
    }
    // Channels that are not four neighbours are read a lane at a time. The last one fills the lanes to spare.
    const int step = sample.isPlanar ? 1 : channels;
    for (; channel < channels; channel += 4) {
      const float* sources[4];
      float* targets[4];
      for (int lane = 0; lane < 4; ++lane) {
        const int own = std::min(channel + lane, channels - 1);
        sources[lane] = from + own * (sample.isPlanar ? pixels : 1);
        targets[lane] = to + own * (sample.isPlanar ? sample.points : 1) + first * step;
      }
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; ++i) {
        const Share* own = shares + i * spacing;
        const auto readLanes = [&](int pixel) {
          const int at = pixel * step;
          return simd::F32x4{sources[0][at], sources[1][at], sources[2][at], sources[3][at]};
        };
        const bool isSquare = counts[i] == 16 && step == 1 && own[3].pixel - own[0].pixel == 3;
        const simd::F32x4 sum = isSquare ? blendSquare(own, sources) : blend(own, counts[i], readLanes);
        for (int lane = 0; lane < 4; ++lane) targets[lane][rest[i] * step] = sum[lane];
      }
    }
  });
}

// One side of one bin. Only the samples from `first` up to `end` can touch the image, so a region of any
// size takes bounded time.
template <typename T>
struct BinSide {
  T start;
  T step;
  int count;
  int first;
  int end;

  [[gnu::noinline]] BinSide(const RegionPool& pool, T low, T high, int bin, int bins, int size) {
    if (pool.mode == RegionPool::Mode::Max) {
      low = bounded(std::round(low * pool.scale));
      const T each = std::max<T>(bounded(std::round(high * pool.scale)) - low + 1, 1) / static_cast<T>(bins);
      first = std::clamp(static_cast<int>(bounded(std::floor(static_cast<T>(bin) * each) + low)), 0, size);
      end = std::clamp(static_cast<int>(bounded(std::ceil(static_cast<T>(bin + 1) * each) + low)), 0, size);
      return;
    }
    const T shift = pool.hasHalfPixels ? 0.5 : 0;
    low = bounded(low * pool.scale - shift);
    T length = bounded(high * pool.scale - shift) - low;
    if (!pool.hasHalfPixels) length = std::max<T>(length, 1);
    const T each = length / static_cast<T>(bins);
    count = pool.samples > 0 ? pool.samples : std::max(static_cast<int>(std::ceil(each)), 0);
    start = low + static_cast<T>(bin) * each;
    step = each / static_cast<T>(std::max(count, 1));
    const auto sampleAt = [&](T position) {
      return std::clamp(static_cast<int>(bounded((position - start) / step)), 0, count);
    };
    first = pool.samples > 0 ? 0 : sampleAt(-3);
    end = pool.samples > 0 ? count : sampleAt(static_cast<T>(size) + 3);
  }

  [[gnu::noinline]] Taps<T> taps(int sample, int size) const {
    const T at = start + (static_cast<T>(sample) + T{0.5}) * step;
    if (at < -1 || at > static_cast<T>(size) || size == 0) return {};
    const int below = std::min(static_cast<int>(bounded(std::max<T>(at, 0))), size - 1);
    const T fraction = below == size - 1 ? 0 : std::max<T>(at, 0) - static_cast<T>(below);
    return {2, {below, std::min(below + 1, size - 1)}, {1 - fraction, fraction}};
  }
};

template <typename T>
void poolBin(const RegionPool& pool, const BinSide<T>& ys, const BinSide<T>& xs, const T* image, T* result) {
  const bool isAligned = pool.mode != RegionPool::Mode::Max;
  const bool isMax = pool.mode != RegionPool::Mode::AlignedAverage;
  const auto take = [&](int y, int x, T weight) {
    gather(image + (static_cast<size_t>(y) * pool.width + x) * pool.channels, weight, isMax, pool.channels,
           result);
  };
  const bool isEmpty = ys.first >= ys.end || xs.first >= xs.end;
  setAll<T>(result, pool.channels, isMax && !isEmpty ? -std::numeric_limits<T>::infinity() : 0);
  if (isEmpty) return;
  const T share = isMax ? 1 : 1 / (static_cast<T>(ys.count) * static_cast<T>(xs.count));
  bool leavesImage = false;
  for (int y = ys.first; y < ys.end; ++y) {
    const Taps<T> rows = isAligned ? ys.taps(y, pool.height) : Taps<T>{1, {y}, {1}};
    for (int x = xs.first; x < xs.end; ++x) {
      const Taps<T> columns = isAligned ? xs.taps(x, pool.width) : Taps<T>{1, {x}, {1}};
      leavesImage |= rows.count == 0 || columns.count == 0;
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < rows.count * columns.count; ++i) {
        take(rows.indices[i / 2], columns.indices[i % 2],
             rows.weights[i / 2] * columns.weights[i % 2] * share);
      }
    }
  }
  if (!isMax || !leavesImage) return;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < pool.channels; ++i) result[i] = std::max<T>(result[i], 0);
}

}  // namespace

template <typename T>
void gridSample(const GridSample& sample, const T* input, const T* grid, T* output) {
  if constexpr (std::is_same_v<T, float>) {
    if (sample.rank == 2) return sampleFlat(sample, input, grid, output);
  }
  parallelItems(sample.images * sample.points, (int64_t{sample.channels} + 8) * 4, [&](int point, int) {
    const T* coordinates = grid + static_cast<size_t>(point) * sample.rank;
    Taps<T> taps[limits::kRank];
    for (int axis = 0; axis < sample.rank; ++axis) {
      taps[axis] = gridTaps(sample, coordinates[sample.rank - 1 - axis], sample.sizes[axis]);
    }
    T* result = output + static_cast<size_t>(point) * sample.channels;
    setAll<T>(result, sample.channels, 0);
    gatherTaps<T>(sample, taps, 0, point / sample.points, 1, input, result);
  });
}

void blendPixels(const float* image, std::span<const Share> shares, int channels, float* to, int stride) {
  int channel = 0;
  PLATEAU_PLAIN_LOOP
  for (; channel + 4 <= channels; channel += 4) {
    const simd::F32x4 sum = blend(shares.data(), static_cast<int>(shares.size()),
                                  [&](int pixel) { return simd::load(image + pixel + channel); });
    for (int lane = 0; lane < 4; ++lane) to[(channel + lane) * stride] = sum[lane];
  }
  PLATEAU_PLAIN_LOOP
  for (; channel < channels; ++channel) {
    float sum = 0;
    PLATEAU_PLAIN_LOOP
    for (const auto [pixel, weight] : shares) sum += image[pixel + channel] * weight;
    to[channel * stride] = sum;
  }
}

template <typename T>
void poolRegion(const RegionPool& pool, const T* image, const T* box, T* output) {
  for (int row = 0; row < pool.rows; ++row) {
    const BinSide<T> ys(pool, box[1], box[3], row, pool.rows, pool.height);
    for (int column = 0; column < pool.columns; ++column, output += pool.channels) {
      poolBin(pool, ys, BinSide<T>(pool, box[0], box[2], column, pool.columns, pool.width), image, output);
    }
  }
}

template void gridSample(const GridSample&, const float*, const float*, float*);
template void gridSample(const GridSample&, const double*, const double*, double*);
template void poolRegion(const RegionPool&, const float*, const float*, float*);
template void poolRegion(const RegionPool&, const double*, const double*, double*);

}  // namespace plateau::kernels
