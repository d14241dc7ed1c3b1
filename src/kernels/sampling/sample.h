#pragma once

#include <cstdint>
#include <span>

#include "core/limits.h"

// Sampling of channels-last images at positions that another tensor gives. For float and double.
namespace plateau::kernels {

struct GridSample {
  enum class Mode : uint8_t { Linear, Nearest, Cubic };
  enum class Padding : uint8_t { Zeros, Border, Reflection };

  Mode mode;
  Padding padding;
  bool alignsCorners;
  int images;
  int channels;
  int points;  // Of one image.
  int rank;
  int sizes[limits::kRank];
  // The input and the output are channels-first instead. Only for float32, and a rank of 2.
  bool isPlanar;

  // From a coordinate between -1 and 1, or a vector of them, to a position along an axis of `length` pixels.
  template <typename Coordinate, typename T>
  [[gnu::always_inline]] Coordinate positionOf(Coordinate coordinate, T length) const {
    return alignsCorners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  }
};

// A point of `grid` has a coordinate for each axis, the innermost first.
template <typename T>
void gridSample(const GridSample& sample, const T* input, const T* grid, T* output);

// One pixel's part in the sample at a point. Pixels in the padding have none.
struct Share {
  int pixel;
  float weight;
};

// Writes each channel's sample, `stride` apart, for shares whose pixels are offsets in `image`. On the
// calling thread.
void blendPixels(const float* image, std::span<const Share> shares, int channels, float* to, int stride);

// Regions of images, each pooled into rows x columns bins.
struct RegionPool {
  enum class Mode : uint8_t { AlignedAverage, AlignedMax, Max };

  Mode mode;
  int height;
  int width;
  int channels;
  int rows;
  int columns;
  float scale;
  // For the aligned modes: the samples along a bin's side, or 0 for one a pixel.
  int samples;
  bool hasHalfPixels;
};

// `box` is x1, y1, x2, y2, and may hold anything. On the calling thread.
template <typename T>
void poolRegion(const RegionPool& pool, const T* image, const T* box, T* output);

}  // namespace plateau::kernels
