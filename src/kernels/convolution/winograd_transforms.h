#pragma once

#include "kernels/products/gemm_strip.h"

// The transformations of Winograd's F(4x4, 3x3). Along each axis, a tile's six inputs and a filter's three
// taps become values at six *points*: 3/4, -3/4, 3/2, -3/2, 0 and infinity. A *plane* holds the values of
// many tiles or filters at one point of each axis. Channels are transformed a *group* at a time.
namespace plateau::kernels::winograd {

inline constexpr int kOutputs = 4;  // Along each side of a tile.
inline constexpr int kPoints = 6;
inline constexpr int kPlanes = kPoints * kPoints;
// A group's weights for two rows of points fit the first-level cache, beside the filters that they come from.
inline constexpr int kGroupChannels = 32;
inline constexpr int kMostTiles = 24;

// Planes are a cache line apart. Otherwise, where their size is a power of two, all would map to the same
// cache sets and evict each other.
inline constexpr int kGap = 16;
inline constexpr int kWeightPlane = kGroupChannels * kPanelWidth + kGap;
inline constexpr int kSumPlane = kMostTiles * kPanelWidth + kGap;

// A tile's input pixels, by column and then by row.
using Patch = const float* [kPoints][kPoints];

// Transforms `channels` of a patch from `firstChannel`, into planes that are `planeStride` apart. Returns
// whether all of them were finite.
bool transformInputs(const Patch& patch, int firstChannel, int channels, float* to, int planeStride);

// Two rows of points share most of their arithmetic, so their planes are made together.
inline constexpr int kPairs = kPoints / 2;
inline constexpr int kPairPlanes = 2 * kPoints;

// `filters` is the first tap of `channels` channels in a panel, whose taps are `tapStride` apart.
void transformWeights(const float* filters, int tapStride, int channels, int pair, float* to);

// Where a tile lies in the output.
struct Place {
  int offset;
  int rows;
  int pixels;
};

// One panel's columns of an output image. The epilogue's part is that of a tile's store: see Bounds.
struct Outputs {
  float* data;
  const float* bias;
  const float* addend;
  Bounds bounds;
  int columns;  // 4 or 8.
  int pixelStride;
  int rowStride;
};

// It overwrites the sums.
void transformOutputs(float* sums, const Place* places, int tiles, const Outputs& outputs);

}  // namespace plateau::kernels::winograd
