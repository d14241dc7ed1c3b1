// Planar images have no channels to fill a vector with, so vectors run along their rows. A pool is separable:
// the rows of a window are first joined into one *line*, and then the neighbours in that line.
#include "kernels/convolution/pool_planes.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Several lines are made before any is read, since a load that straddles two recent stores has to wait.
constexpr int kBufferFloats = 4096;
constexpr int kLongestLine = kBufferFloats / 4;

// Some output rows and columns of one slice of one image.
struct Part {
  const float* image;
  float* output;
  int z;
  int top;
  int rows;
  int left;
  int columns;
};

int reachOf(const WindowAxis& axis, int outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

[[gnu::noinline]] float tapsInside(const WindowAxis& axis, int position) {
  return static_cast<float>(std::max(axis.endTap(position) - axis.firstTap(position), 1));
}

template <bool kIsMax>
class PlanePool {
 public:
  static void run(const Pool& pool, const Part& part) {
    const auto& [depth, height, width] = pool.window;
    alignas(16) float lines[kBufferFloats + 4];
    const int pitch = reachOf(width, part.columns);
    // The part of a line from `begin` up to `end` is inside the image.
    const int origin = width.origin(part.left);
    const int begin = std::clamp(-origin, 0, pitch);
    const int end = std::clamp(width.input - origin, begin, pitch);
    PLATEAU_PLAIN_LOOP
    for (int i = 0; end - begin < pitch && i < part.rows * pitch; i += 4) simd::store(lines + i, start());

    const int firstZ = depth.firstTap(part.z);
    Rows rows{.slices = depth.endTap(part.z) - firstZ};
    const int z = depth.origin(part.z) + firstZ * depth.dilation;
    if (rows.slices > 1) rows.sliceStep = depth.dilation * height.input * width.input;
    for (int row = 0; row < part.rows && begin < end; ++row) {
      const int firstY = height.firstTap(part.top + row);
      rows.count = height.endTap(part.top + row) - firstY;
      if (rows.count > 1) rows.step = height.dilation * width.input;
      const bool isEmpty = rows.slices <= 0 || rows.count <= 0;
      const int y = height.origin(part.top + row) + firstY * height.dilation;
      const float* first =
          isEmpty ? part.image : part.image + (z * height.input + y) * width.input + origin + begin;
      joinRows(first, rows, end - begin, lines + row * pitch + begin);
    }

    float widths[kLongestLine + 4];
    if constexpr (!kIsMax) {
      PLATEAU_PLAIN_LOOP
      for (int x = 0; x < part.columns; x += 4)
        simd::store(widths + x, simd::splat(static_cast<float>(width.kernel)));
      for (int x = 0; x < part.columns; x += std::max(pool.counted.width.interiorFrom(part.left + x), 1))
        widths[x] = tapsInside(pool.counted.width, part.left + x);
    }
    const float slices = kIsMax ? 1 : tapsInside(pool.counted.depth, part.z);
    for (int row = 0; row < part.rows; ++row) {
      const float area = kIsMax ? 1 : slices * tapsInside(pool.counted.height, part.top + row);
      joinNeighbours(lines + row * pitch, width, part.columns, widths, area,
                     part.output + row * width.output);
    }
  }

 private:
  // The input rows under one output row.
  struct Rows {
    int slices;
    int sliceStep = 0;
    int count = 0;
    int step = 0;
  };

  static F32x4 start() { return simd::splat(kIsMax ? -INFINITY : 0); }
  static F32x4 join(F32x4 result, F32x4 value) { return kIsMax ? simd::max(result, value) : result + value; }

  // Both loops take kVectors vectors at a time. At the end of a row they overlap, so that none passes it.
  static constexpr int kVectors = 4;

  [[gnu::always_inline]] static void joinRows(const float* first, const Rows& rows, int length, float* line) {
    const auto joinAt = [&]<int kCount>(const int (&at)[kCount], const auto& load) {
      F32x4 results[kCount];
      std::ranges::fill(results, start());
      PLATEAU_PLAIN_LOOP
      for (int slice = 0; slice < rows.slices; ++slice) {
        PLATEAU_PLAIN_LOOP
        for (int row = 0; row < rows.count; ++row) {
          const float* from = first + slice * rows.sliceStep + row * rows.step;
          for (int v = 0; v < kCount; ++v) results[v] = join(results[v], load(from + at[v]));
        }
      }
      for (int v = 0; v < kCount; ++v) {
        if constexpr (kCount == 1) {
          line[at[v]] = results[v][0];
        } else {
          simd::store(line + at[v], results[v]);
        }
      }
    };
    PLATEAU_PLAIN_LOOP
    for (int x = 0; x < length; x += length < 4 ? 1 : 4 * kVectors) {
      if (length < 4) {
        joinAt({x}, [](const float* from) { return simd::splat(*from); });
        continue;
      }
      int at[kVectors];
      for (int v = 0; v < kVectors; ++v) at[v] = std::min(x + 4 * v, length - 4);
      joinAt(at, [](const float* from) { return simd::load(from); });
    }
  }

  // An average is divided by `area` times each column's width.
  [[gnu::always_inline]] static void joinNeighbours(const float* line, const WindowAxis& axis, int columns,
                                                    const float* widths, float area, float* to) {
    const auto [input, output, kernel, stride, dilation, pad] = axis;
    const auto finish = [&](F32x4 result, int x) {
      return kIsMax ? result : result / (simd::load(widths + x) * area);
    };
    if (stride > 2 || columns < 4) {
      PLATEAU_PLAIN_LOOP
      for (int x = 0; x < columns; x += 4) {
        int at[4];
        for (int lane = 0; lane < 4; ++lane) at[lane] = std::min(x + lane, columns - 1) * stride;
        F32x4 result = start();
        PLATEAU_PLAIN_LOOP
        for (int tap = 0; tap < kernel; ++tap) {
          const float* from = line + tap * dilation;
          result = join(result, F32x4{from[at[0]], from[at[1]], from[at[2]], from[at[3]]});
        }
        simd::storeFirst(to + x, finish(result, x), std::min(columns - x, 4));
      }
      return;
    }
    PLATEAU_PLAIN_LOOP
    for (int x = 0; x < columns; x += 4 * kVectors) {
      int at[kVectors];
      F32x4 results[kVectors];
      for (int v = 0; v < kVectors; ++v) {
        at[v] = std::min(x + 4 * v, columns - 4);
        results[v] = start();
      }
      const auto joinTaps = [&](const auto& load) {
        PLATEAU_PLAIN_LOOP
        for (int tap = 0; tap < kernel; ++tap) {
          for (int v = 0; v < kVectors; ++v)
            results[v] = join(results[v], load(line + tap * dilation, at[v]));
        }
      };
      if (stride == 1) {
        joinTaps([](const float* from, int first) { return simd::load(from + first); });
      } else {
        joinTaps([](const float* from, int first) {
          return __builtin_shufflevector(simd::load(from + 2 * first), simd::load(from + 2 * first + 3), 0, 2,
                                         5, 7);
        });
      }
      for (int v = 0; v < kVectors; ++v) simd::store(to + at[v], finish(results[v], at[v]));
    }
  }
};

}  // namespace

bool poolPlanes(const Pool& pool, const float* input, float* output) {
  const Window3d& window = pool.window;
  const WindowAxis& width = window.width;
  const int height = window.height.output;
  const int reach = reachOf(width, 1);
  if (reach > kLongestLine) return false;
  const int columns = std::min((kLongestLine - reach) / width.stride + 1, width.output);
  const int rows = std::min(kBufferFloats / reachOf(width, columns), height);
  const int across = (width.output - 1) / columns + 1;
  const int parts = across * ((height - 1) / rows + 1);
  const auto run = pool.kind == Pool::Kind::Max ? PlanePool<true>::run : PlanePool<false>::run;
  parallelItems(
      pool.images * window.depth.output * parts, int64_t{rows} * columns * window.taps(), [&](int item, int) {
        const int slice = item / parts;
        const int top = item % parts / across * rows;
        const int left = item % parts % across * columns;
        run(pool, {input + slice / window.depth.output * window.inputPixels(),
                   output + (slice * height + top) * width.output + left, slice % window.depth.output, top,
                   std::min(rows, height - top), left, std::min(columns, width.output - left)});
      });
  return true;
}

}  // namespace plateau::kernels
