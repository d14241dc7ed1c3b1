#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/products/weight_format.h"
#include "kernels/simd/simd.h"

// How kernels read weights that are quantised in blocks (formats/blocks.cpp).
//
// Scales and zero points are packed as the codes are, with a row for each block: [panel][block][column].
// Scales are float32 or float16. So are zero points, or else they are codes, several to a byte.
namespace plateau::kernels {

static_assert(kPanelWidth == 8);

// One value for each column of a panel.
struct Lanes {
  simd::F32x4 left;
  simd::F32x4 right;

  static Lanes at(const float* values) { return {simd::load(values), simd::load(values + 4)}; }
  void operator+=(const Lanes& more) {
    left += more.left;
    right += more.right;
  }
};

// The first unit of each of the panel's columns; then the second of each, and so on.
inline const uint32_t* codesOfPanel(const PackedMatrix& b, size_t panel) {
  return reinterpret_cast<const uint32_t*>(b.elements) + panel * b.units * kPanelWidth;
}

// The size of one column's zero points, where they are codes.
inline int64_t zeroCodeBytes(const PackedMatrix& b) {
  return ceilDiv(int64_t{b.blocks} * b.format->elementBits, 8);
}

// The scales and zero points of consecutive blocks of one panel, as floats: kPanelWidth for each block.
class BlockParameters {
 public:
  static constexpr int kMostBlocks = 32;

  BlockParameters(const PackedMatrix& b, int panel, int firstBlock);
  BlockParameters(const BlockParameters&) = delete;
  BlockParameters& operator=(const BlockParameters&) = delete;

  const float* scalesOf(int block) const { return scales + block * kPanelWidth; }
  const float* zerosOf(int block) const { return zeros + block * zeroStep; }

  int blocks;
  const float* scales;
  const float* zeros;
  // From one block's zero points to the next's: kPanelWidth, or 0 where all have the default.
  int zeroStep = kPanelWidth;

 private:
  // For those that are not float32 in the heap.
  float widenedScales_[kMostBlocks * kPanelWidth];
  float widenedZeros_[kMostBlocks * kPanelWidth];
};

}  // namespace plateau::kernels
