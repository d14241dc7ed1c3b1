#pragma once

#include "kernels/products/gemm.h"
#include "kernels/simd/simd.h"

// The innermost level of every product and dense convolution. For kernels only, since the height of a
// tile depends on the kernel set.
namespace plateau::kernels {

// Engines keep 15 vectors in registers on x86. Six rows need 12 sums, two vectors of B and one of A,
// which leaves none for the product of an unfused multiply-add.
inline constexpr int kTileRows = simd::kRelaxed ? 6 : 4;

// A run of steps along the depth, for which each row of A is contiguous. A matrix is one segment, and a
// convolution has one for each tap, so it needs no copy of its input.
struct Segment {
  const float* rows[kTileRows];
  int firstStep;
  int steps;
};

// Up to kTileRows rows of C, across any number of panels.
struct Strip {
  Segment* segments = nullptr;
  int segmentCount = 0;
  int rows = 0;
  int columns = 0;
  const float* panels = nullptr;
  int depth = 0;
  float* c = nullptr;
  int cStride = 0;
};

// Multiplies `count` strips, which lie one below another in C and `step` elements apart in A. If there are
// several, all their rows are evenly spaced in A. It may change the strip's segments. The epilogue's pointers
// are those for the first strip's first element.
void multiplyStrips(const Strip& strip, const Epilogue& epilogue, int count, int step);

// The same epilogue for the part of C that starts at `column`, `offset` elements in.
inline Epilogue shifted(Epilogue epilogue, int column, int offset) {
  const auto move = [](const float*& pointer, int by) {
    pointer = pointer != nullptr ? pointer + by : nullptr;
  };
  move(epilogue.bias, column);
  move(epilogue.scale, column);
  move(epilogue.shift, column);
  move(epilogue.addend, offset);
  move(epilogue.lateAddend, offset);
  return epilogue;
}

// A kernel adds the bias and the addend and applies these bounds while its sums are in registers.
struct Bounds {
  explicit Bounds(const Activation& activation)
      : lowest((activation.isClamp() ? activation : Activation{}).lowest()),
        highest((activation.isClamp() ? activation : Activation{}).highest()) {}

  [[gnu::always_inline]] simd::F32x4 apply(simd::F32x4 x) const {
    return simd::min(simd::max(x, simd::splat(lowest)), simd::splat(highest));
  }

  float lowest;
  float highest;
};

inline bool needsFinish(const Epilogue& epilogue) {
  return !epilogue.activation.isClamp() || epilogue.scale != nullptr || epilogue.lateAddend != nullptr;
}

// The rest of the epilogue, on a part of C that is still in the cache.
void finish(const Epilogue& epilogue, float* c, int cStride, int rows, int columns);

// Where a tile lies in C, and which tiles after it are the same but for a shift.
struct TileRun {
  int offset = 0;
  int rows = 0;
  int segmentCount = 0;
  // Each further one is `step` elements on in A, and kTileRows rows on in C.
  int tiles = 1;
  int step = 0;
};

// The rows of A and C, kTileRows at a time.
struct Tiles {
  // Also fills in the tile's segments.
  using Gather = TileRun (*)(const void* source, int tile, Segment* segments);

  int count = 0;
  Gather gather = nullptr;
  const void* source = nullptr;
  // Room for mostSegments on each thread, or null if there is only one.
  Segment* segments = nullptr;
  int mostSegments = 1;
};

// The product, with A given by `tiles`: its `rows`, `a` and `aStride` are ignored.
void multiplyTiles(const Gemm& product, const Tiles& tiles, float* scratch, bool serial);

}  // namespace plateau::kernels
