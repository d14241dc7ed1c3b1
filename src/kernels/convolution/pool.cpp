#include "kernels/convolution/pool.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/convolution/pool_planes.h"
#include "kernels/reduction/reduce.h"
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

void storeIndex(const Job& job, size_t pixel, int position) {
  if (job.isColumnMajor && position >= 0) {
    const auto& [depth, height, width] = job.pool.window;
    const int within = position % job.pool.window.inputPixels();
    const int row = within / width.input;
    position += (within % width.input * height.input + row % height.input) * depth.input +
                row / height.input - within;
  }
  job.indices[pixel] = position;
}

// The first position that holds the maximum, which is already in the output. A window of NaN alone has its
// last.
void indexPixel(const void* context, const Box& box, size_t pixel) {
  const Job& job = *static_cast<const Job*>(context);
  const double most = job.output.realAt(static_cast<int64_t>(pixel));
  int best = -1;
  bool isFound = false;
  box.forEach(1, [&](size_t at) {
    if (isFound) return;
    best = static_cast<int>(at);
    isFound = job.input.realAt(best) == most;
  });
  storeIndex(job, pixel, best);
}

// The same for float32, with the maximum too. Each lane has its own quarter of the images, so one box serves
// all.
void maxAndIndexPixel(const void* context, const Box& box, size_t pixel) {
  const Job& job = *static_cast<const Job*>(context);
  const int quarter = (job.pool.images + 3) / 4;
  const size_t outputStep = static_cast<size_t>(quarter) * job.pool.window.outputPixels();
  const size_t outputs = static_cast<size_t>(job.pool.images) * job.pool.window.outputPixels();
  // A lane past the last image repeats the first lane.
  int parts[4];
  for (int lane = 0; lane < 4; ++lane) parts[lane] = pixel + lane * outputStep < outputs ? lane : 0;
  const auto shifts = simd::load<simd::I32x4>(parts) * quarter * job.pool.window.inputPixels();
  const float* input = job.input.as<float>();
  simd::F32x4 most = simd::splat(-INFINITY);
  simd::I32x4 best = ~simd::I32x4{};
  simd::I32x4 isOpen = best;
  box.forEach(1, [&](size_t at) {
    const float* from = input + at;
    const simd::F32x4 values{*from, from[shifts[1]], from[shifts[2]], from[shifts[3]]};
    best = ((values > most) | isOpen) != 0 ? shifts + static_cast<int>(at) : best;
    isOpen &= values != values;
    most = simd::max(most, values);
  });
  for (int lane = 0; lane < 4; ++lane) {
    job.output.as<float>()[pixel + parts[lane] * outputStep] = most[lane];
    storeIndex(job, pixel + parts[lane] * outputStep, best[lane]);
  }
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
  const auto isWhole = [](const WindowAxis& axis) {
    return axis.kernel == axis.input && axis.pad == 0 && axis.dilation == 1 && axis.output == 1;
  };
  if (pool.kind == Pool::Kind::Average && isWhole(pool.window.depth) && isWhole(pool.window.height) &&
      isWhole(pool.window.width))
    return reduce(Reduction::Mean, input.type, input.data, output.data,
                  {pool.images, pool.window.taps(), pool.channels}, 0);
  const bool isPlanar =
      pool.channels == 1 && input.type == DataType::Float32 && pool.kind != Pool::Kind::Norm;
  if (isPlanar && poolPlanes(pool, input.as<float>(), output.as<float>())) return;
  const Job job{pool, input, output};
  forEachPixel(pool, kernelFor(pool.kind, input.type), &job);
}

void maxPoolWithIndices(const Pool& pool, bool isColumnMajor, const Tensor& input, const Tensor& output,
                        int64_t* indices) {
  const Job job{pool, input, output, indices, isColumnMajor};
  if (input.type == DataType::Float32) {
    Pool quarter = pool;
    quarter.images = (pool.images + 3) / 4;
    return forEachPixel(quarter, maxAndIndexPixel, &job);
  }
  kernels::pool(pool, input, output);
  forEachPixel(pool, indexPixel, &job);
}

}  // namespace plateau::kernels
