// Most points of a grid need no padding. Here a vector holds four such points, and a load two neighbours.
#include "kernels/sampling/sample_inside.h"

#include <bit>

#include "kernels/simd/double_simd.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;

struct FourPoints {
  // Each one's top left pixel.
  I32x4 corners;
  // Top left, top right, bottom left, bottom right.
  F32x4 weights[4];
};

// Returns a bit for each point that is not inside.
[[gnu::always_inline]] inline unsigned locate(const GridSample& sample, const float* grid,
                                              FourPoints& points) {
  const int height = sample.sizes[0];
  const int width = sample.sizes[1];
  const F32x4 low = simd::load(grid);
  const F32x4 high = simd::load(grid + 4);
  const F32x4 x =
      sample.positionOf(__builtin_shufflevector(low, high, 0, 2, 4, 6), static_cast<float>(width));
  const F32x4 y =
      sample.positionOf(__builtin_shufflevector(low, high, 1, 3, 5, 7), static_cast<float>(height));
  const I32x4 isInside =
      (x >= 0) & (x < static_cast<float>(width - 1)) & (y >= 0) & (y < static_cast<float>(height - 1));
  const I32x4 left = simd::convert<I32x4>(isInside ? x : F32x4{});
  const I32x4 top = simd::convert<I32x4>(isInside ? y : F32x4{});
  const F32x4 right = x - simd::toFloats(left);
  const F32x4 down = y - simd::toFloats(top);
  points = {top * width + left,
            {(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right}};
  return simd::laneBits(~isInside);
}

[[gnu::noinline]] void samplePlane(const FourPoints* points, const FourPoints* end, const float* plane,
                                   int width, float* to) {
  PLATEAU_PLAIN_LOOP
  for (; points != end; ++points, to += 4) {
    const auto* corners = reinterpret_cast<const int32_t*>(&points->corners);
    F32x4 pixels[4];
    for (int row = 0; row < 2; ++row) {
      const auto pairsOf = [&](int first) {
        const float* from = plane + row * width;
        auto pairs = simd::U64x2{simd::load<uint64_t>(from + corners[first]),
                                 simd::load<uint64_t>(from + corners[first + 1])};
        simd::pin(pairs);
        return reinterpret_cast<F32x4>(pairs);
      };
      const F32x4 low = pairsOf(0);
      const F32x4 high = pairsOf(2);
      pixels[2 * row] = __builtin_shufflevector(low, high, 0, 2, 4, 6);
      pixels[2 * row + 1] = __builtin_shufflevector(low, high, 1, 3, 5, 7);
    }
    const auto term = [&](int corner) { return pixels[corner] * points->weights[corner]; };
    simd::store(to, term(0) + term(1) + term(2) + term(3));
  }
}

}  // namespace

int sampleInside(const GridSample& sample, const float* image, const float* grid, int count, float* output,
                 uint16_t* rest) {
  const int height = sample.sizes[0];
  const int width = sample.sizes[1];
  // A point that is not inside reads the first square, so there must be one.
  const int vectors = height < 2 || width < 2 ? 0 : count / 4;
  FourPoints points[kMostInsidePoints / 4];
  uint16_t* next = rest;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < vectors; ++i) {
    for (unsigned lanes = locate(sample, grid + 8 * i, points[i]); lanes != 0; lanes &= lanes - 1)
      *next++ = static_cast<uint16_t>(4 * i + std::countr_zero(lanes));
  }
  PLATEAU_PLAIN_LOOP
  for (int i = 4 * vectors; i < count; ++i) *next++ = static_cast<uint16_t>(i);
  PLATEAU_PLAIN_LOOP
  for (int channel = 0; channel < sample.channels; ++channel)
    samplePlane(points, points + vectors, image + channel * height * width, width,
                output + channel * sample.points);
  return static_cast<int>(next - rest);
}

}  // namespace plateau::kernels
