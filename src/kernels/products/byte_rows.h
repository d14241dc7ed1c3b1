#pragma once

#include <cstdint>

#include "core/shape.h"
#include "kernels/convolution/window.h"

namespace plateau::kernels {

// The A of a product of 8-bit codes: a matrix, or the windows of channels-last images.
struct ByteRows {
  const uint8_t* data = nullptr;
  bool isSigned = false;
  // From one row, or one pixel, to the next.
  int stride = 0;
  int zero = 0;
  // In place of `zero`: one for each row, of A's type.
  const uint8_t* rowZeros = nullptr;
  // A row is then an output pixel's taps, each with depth / taps() channels.
  const Window3d* window = nullptr;
};

// The room that gatherRow needs.
constexpr int64_t gatheredRowBytes(int64_t depth) { return roundUp(depth, 16) + 16; }

// Writes one row as unsigned codes, and returns their zero point. A window's padding, and the 16 bytes after
// the row, are written as that zero point.
int gatherRow(const ByteRows& a, int row, int depth, uint8_t* to);

}  // namespace plateau::kernels
