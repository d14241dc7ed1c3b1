#include "kernels/convolution/pool.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>

#include "kernels/convolution/staged_tile.h"
#include "kernels/movement/copy.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// The input pixels of one output pixel, outermost axis first.
struct Box {
  size_t first;
  int sizes[3];
  size_t steps[3];
  int divisor;

  template <typename Visit>
  [[gnu::always_inline]] void forEach(size_t scale, const Visit& visit) const {
    const size_t step = steps[2] * scale;
    for (int z = 0; z < sizes[0]; ++z) {
      for (int y = 0; y < sizes[1]; ++y) {
        size_t at = (first + z * steps[0] + y * steps[1]) * scale;
        PLATEAU_PLAIN_LOOP
        for (int x = sizes[2]; x > 0; --x, at += step) visit(at);
      }
    }
  }

  // Sets the box's extent along the next axis, on which the output pixel is at `position`.
  void descend(int index, const WindowAxis& axis, const WindowAxis& counted, int position) {
    const int firstTap = axis.firstTap(position);
    sizes[index] = axis.endTap(position) - firstTap;
    first = first * axis.input + axis.origin(position) + static_cast<size_t>(firstTap) * axis.dilation;
    divisor *= counted.endTap(position) - counted.firstTap(position);
  }
};

using PixelKernel = void (*)(const void* context, const Box& box, size_t pixel);

void forEachPixel(const Pool& pool, PixelKernel kernel, const void* context) {
  const auto& [depth, height, width] = pool.window;
  const int64_t cost = int64_t{width.output} * pool.channels * pool.window.taps();
  parallelItems(pool.images * depth.output * height.output, cost, [&](int row, int) {
    const int slice = row / height.output;
    Box rowBox{.first = static_cast<size_t>(slice / depth.output), .divisor = 1};
    rowBox.steps[0] = static_cast<size_t>(depth.dilation) * height.input * width.input;
    rowBox.steps[1] = static_cast<size_t>(height.dilation) * width.input;
    rowBox.steps[2] = width.dilation;
    rowBox.descend(0, depth, pool.counted.depth, slice % depth.output);
    rowBox.descend(1, height, pool.counted.height, row % height.output);
    PLATEAU_PLAIN_LOOP
    for (int x = 0; x < width.output; ++x) {
      Box box = rowBox;
      box.descend(2, width, pool.counted.width, x);
      kernel(context, box, static_cast<size_t>(row) * width.output + x);
    }
  });
}

struct Job {
  const Pool& pool;
  const Tensor& input;
  const Tensor& output;
  int64_t* indices;
  bool isColumnMajor;
};

// Pools the channels from `channel` on, kLanes at a time, and returns the first one left.
template <Pool::Kind kKind, typename T, int kLanes>
[[gnu::always_inline]] inline int poolLanes(const Box& box, const T* input, int channel, int channels,
                                            T* output) {
  using Lanes [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  using Limits = std::numeric_limits<T>;
  constexpr T kLeast = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  for (; channel + kLanes <= channels; channel += kLanes) {
    Lanes result{};
    if constexpr (kKind == Pool::Kind::Max) result += kLeast;
    box.forEach(channels, [&](size_t at) {
      Lanes value;
      std::memcpy(&value, input + channel + at, sizeof(value));
      result = kKind == Pool::Kind::Max ? (result < value ? value : result) : result + value;
    });
    if constexpr (kKind == Pool::Kind::Average) result /= static_cast<T>(std::max(box.divisor, 1));
    std::memcpy(output + channel, &result, sizeof(result));
  }
  return channel;
}

template <Pool::Kind kKind, typename T>
void poolPixel(const void* context, const Box& box, size_t pixel) {
  const Job& job = *static_cast<const Job*>(context);
  const int channels = job.pool.channels;
  const T* input = job.input.as<T>();
  T* output = job.output.as<T>() + pixel * channels;
  int channel = 0;
  if constexpr (sizeof(T) <= 4) channel = poolLanes<kKind, T, 16>(box, input, channel, channels, output);
  if constexpr (sizeof(T) == 4) channel = poolLanes<kKind, T, 4>(box, input, channel, channels, output);
  poolLanes<kKind, T, 1>(box, input, channel, channels, output);
}

void normPixel(const void* context, const Box& box, size_t pixel) {
  const Job& job = *static_cast<const Job*>(context);
  const int power = job.pool.power;
  for (int channel = 0; channel < job.pool.channels; ++channel) {
    double sum = 0;
    box.forEach(job.pool.channels, [&](size_t at) {
      const double value = std::fabs(job.input.realAt(static_cast<int64_t>(at + channel)));
      sum += power == 2 ? value * value : std::pow(value, power);
    });
    const double norm = power == 2 ? std::sqrt(sum) : std::pow(sum, 1.0 / power);
    const size_t at = pixel * job.pool.channels + channel;
    if (job.output.type == DataType::Float32) {
      job.output.as<float>()[at] = static_cast<float>(norm);
    } else {
      job.output.as<double>()[at] = norm;
    }
  }
}

void indexPixel(const void* context, const Box& box, size_t pixel) {
  const Job& job = *static_cast<const Job*>(context);
  const auto valueAt = [](const Tensor& tensor, size_t at) {
    return tensor.type == DataType::Float32 ? tensor.as<float>()[at]
                                            : tensor.realAt(static_cast<int64_t>(at));
  };
  // The first position that holds the maximum, found without a branch that the data would decide.
  const double most = valueAt(job.output, pixel);
  unsigned first = UINT_MAX;
  int last = -1;
  box.forEach(1, [&](size_t at) {
    last = static_cast<int>(at);
    first = std::min(first, static_cast<unsigned>(at) | (0U - (valueAt(job.input, at) != most)));
  });
  // A window of NaN alone has none.
  int best = first != UINT_MAX ? static_cast<int>(first) : last;
  if (job.isColumnMajor && best >= 0) {
    const auto& [depth, height, width] = job.pool.window;
    const int within = best % job.pool.window.inputPixels();
    const int row = within / width.input;
    best += (within % width.input * height.input + row % height.input) * depth.input + row / height.input -
            within;
  }
  job.indices[pixel] = best;
}

constexpr int kStagedFloats = 2048;

// One tile of a float32 image that has a single channel.
template <Pool::Kind kKind>
[[gnu::noinline]] void poolTile(const Pool& pool, const StagedTiles& tiles, const StagedTiles::Tile& tile,
                                std::span<const int> offsets, const float* image, float* output) {
  constexpr int kVectors = kStagedRun / 4;
  constexpr float kStart = kKind == Pool::Kind::Max ? -std::numeric_limits<float>::infinity() : 0;
  // Results replace the inputs, as every tap reads at or after its own position.
  alignas(16) float staged[kStagedFloats];
  tiles.stage(tile, image, 1, kStart, staged);
  PLATEAU_PLAIN_LOOP
  for (float *run = staged, *end = run + tiles.runLength(tile); run != end; run += kStagedRun) {
    simd::F32x4 results[kVectors];
    std::ranges::fill(results, simd::splat(kStart));
    PLATEAU_PLAIN_LOOP
    for (const int offset : offsets) {
      const float* from = run + offset;
      simd::pin(from);
      for (int v = 0; v < kVectors; ++v) {
        const simd::F32x4 value = simd::load(from + 4 * v);
        results[v] = kKind == Pool::Kind::Max ? simd::max(results[v], value) : results[v] + value;
      }
    }
    for (int v = 0; v < kVectors; ++v) simd::store(run + 4 * v, results[v]);
  }

  const auto counted = [](const WindowAxis& axis, int position) {
    return static_cast<float>(std::max(axis.endTap(position) - axis.firstTap(position), 1));
  };
  float widths[kStagedFloats];
  const WindowAxis& width = pool.counted.width;
  for (int x = 0; kKind == Pool::Kind::Average && x < tile.columns;) {
    const int alike = std::clamp(width.interiorFrom(tile.left + x), 1, tile.columns - x);
    std::fill_n(widths + x, alike, counted(width, tile.left + x));
    x += alike;
  }
  for (int y = 0; y < tile.rows; ++y) {
    const float* from = staged + y * tiles.pitch();
    float* to = output + (tile.top + y) * pool.window.width.output + tile.left;
    if constexpr (kKind == Pool::Kind::Max) {
      copyBytes(reinterpret_cast<const std::byte*>(from), reinterpret_cast<std::byte*>(to),
                tile.columns * sizeof(float));
    } else {
      const float height = counted(pool.counted.height, tile.top + y);
      PLATEAU_VECTOR_LOOP
      for (int x = 0; x < tile.columns; ++x) to[x] = from[x] / (height * widths[x]);
    }
  }
}

// Planar images have no channels to fill a vector with, so vectors run along their rows. Returns false
// if the window does not suit that.
bool poolPlanes(const Pool& pool, const float* input, float* output) {
  const Window3d& window = pool.window;
  const StagedTiles tiles(window, false, kStagedFloats, kStagedFloats);
  if (!tiles.fit() || window.outputPixels() < 4) return false;
  int offsets[kMostStagedTaps];
  const auto taps = static_cast<size_t>(window.taps());
  PLATEAU_PLAIN_LOOP
  for (int tap = 0; tap < window.taps(); ++tap)
    offsets[tap] = tiles.tapOffset(tap / window.width.kernel, tap % window.width.kernel);
  const auto kernel =
      pool.kind == Pool::Kind::Max ? poolTile<Pool::Kind::Max> : poolTile<Pool::Kind::Average>;
  const int count = tiles.count();
  parallelItems(pool.images * count, int64_t{window.outputPixels() / count} * window.taps(),
                [&](int item, int) {
                  const int image = item / count;
                  kernel(pool, tiles, tiles.tile(item % count), {offsets, taps},
                         input + image * window.inputPixels(), output + image * window.outputPixels());
                });
  return true;
}

template <typename T>
PixelKernel floatKernel(Pool::Kind kind) {
  if (kind == Pool::Kind::Norm) return normPixel;
  return kind == Pool::Kind::Max ? poolPixel<Pool::Kind::Max, T> : poolPixel<Pool::Kind::Average, T>;
}

PixelKernel kernelFor(Pool::Kind kind, DataType type) {
  if (type == DataType::UInt8) return poolPixel<Pool::Kind::Max, uint8_t>;
  if (type == DataType::Int8) return poolPixel<Pool::Kind::Max, int8_t>;
  return type == DataType::Float32 ? floatKernel<float>(kind) : floatKernel<double>(kind);
}

}  // namespace

void pool(const Pool& pool, const Tensor& input, const Tensor& output) {
  const bool isPlanar =
      pool.channels == 1 && input.type == DataType::Float32 && pool.kind != Pool::Kind::Norm;
  if (isPlanar && poolPlanes(pool, input.as<float>(), output.as<float>())) return;
  const Job job{pool, input, output};
  forEachPixel(pool, kernelFor(pool.kind, input.type), &job);
}

void maxPoolWithIndices(const Pool& pool, bool isColumnMajor, const Tensor& input, const Tensor& output,
                        int64_t* indices) {
  kernels::pool(pool, input, output);
  const Job job{pool, input, output, indices, isColumnMajor};
  forEachPixel(pool, indexPixel, &job);
}

}  // namespace plateau::kernels
