#include "kernels/products/integer_gemm.h"

#include <algorithm>

#include "kernels/products/product_kernels.h"
#include "kernels/quantization/quantize.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I16x8;
using simd::I32x4;

// Eight sums, two vectors of B and one of A fill x86's registers.
constexpr int kTileRows = 4;
// A task is a band of rows, widened to 16 bits once, times a strip of columns.
constexpr int kBandRows = 32;
constexpr int kStripColumns = 64;

// The start of one thread's scratch. kTileRows plain rows follow, and then the band's tiles, each of
// which holds for each pair of A's columns that pair of every row.
struct alignas(64) Workspace {
  int32_t sums[kBandRows][kStripColumns];
  int32_t rowSums[kBandRows];
  int band;

  int16_t* rows() { return reinterpret_cast<int16_t*>(this + 1); }
};

// With room for the vector that passes the end.
int64_t rowPitch(int64_t depth) { return roundUp(depth, 8) + 8; }

int64_t workspaceBytes(int64_t rows, int64_t depth) {
  const int64_t held = kTileRows + roundUp(std::min<int64_t>(rows, kBandRows), kTileRows);
  return roundUp(static_cast<int64_t>(sizeof(Workspace)) + held * rowPitch(depth) * 2, 64);
}

// May write seven more.
[[gnu::always_inline]] inline void clearRun(int count, int16_t* to) {
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; i += 8) simd::store(to + i, I16x8{});
}

// Signed bytes are read with their top bits flipped, as `zero` was.
[[gnu::always_inline]] inline void widenRun(const uint8_t* from, int count, int16_t flip, int16_t zero,
                                            int16_t* to) {
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (; i + 8 <= count; i += 8) simd::store(to + i, (simd::loadUnsignedBytes(from + i) ^ flip) - zero);
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) to[i] = static_cast<int16_t>((from[i] ^ flip) - zero);
}

// Writes a row of A less its zero point, and zeros up to the next vector's end.
void widenRow(const ByteRows& a, int row, int depth, int16_t* to) {
  const int16_t flip = a.isSigned ? 128 : 0;
  const auto zero = static_cast<int16_t>((a.rowZeros != nullptr ? a.rowZeros[row] : a.zero & 255) ^ flip);
  if (a.window == nullptr) {
    widenRun(a.data + static_cast<size_t>(row) * a.stride, depth, flip, zero, to);
    return clearRun(8, to + depth);
  }
  const auto [deep, high, wide] = *a.window;
  const int channels = depth / a.window->taps();
  const int x = row % wide.output;
  const int y = row / wide.output % high.output;
  const int slice = row / wide.output / high.output;
  const int firstTap = wide.firstTap(x);
  const int inside = wide.endTap(x) - firstTap;
  const bool isOneRun = wide.dilation == 1 && channels == a.stride;
  for (int kz = 0; kz < deep.kernel; ++kz) {
    for (int ky = 0; ky < high.kernel; ++ky, to += wide.kernel * channels) {
      const int atZ = deep.origin(slice % deep.output) + kz * deep.dilation;
      const int atY = high.origin(y) + ky * high.dilation;
      const bool hasPixels = deep.contains(atZ) && high.contains(atY) && inside > 0;
      if (!hasPixels || inside < wide.kernel) clearRun(wide.kernel * channels, to);
      if (!hasPixels) continue;
      const int line = (slice / deep.output * deep.input + atZ) * high.input + atY;
      for (int tap = firstTap; tap < firstTap + inside; tap += isOneRun ? inside : 1) {
        const int pixel = line * wide.input + (wide.origin(x) + tap * wide.dilation);
        widenRun(a.data + static_cast<size_t>(pixel) * a.stride, isOneRun ? inside * channels : channels,
                 flip, zero, to + tap * channels);
      }
    }
  }
  clearRun(8, to);
}

// Interleaves four plain rows into a tile, and adds each up.
void interleave(const int16_t* rows, size_t pitch, int depth, int16_t* tile, int32_t* rowSums) {
  const I16x8 ones = I16x8{} + 1;
  I32x4 sums{};
  PLATEAU_PLAIN_LOOP
  for (int k = 0; k < depth; k += 8) {
    F32x4 pairs[kTileRows];
    for (int row = 0; row < kTileRows; ++row) pairs[row] = simd::load(rows + row * pitch + k);
    simd::transpose(pairs[0], pairs[1], pairs[2], pairs[3]);
    for (const F32x4 pair : pairs) {
      simd::store(tile, pair);
      sums += simd::dotPairs(reinterpret_cast<I16x8>(pair), ones);
      tile += 8;
    }
  }
  simd::store(rowSums, sums);
}

template <int kRows>
[[gnu::noinline]] void multiplyTile(const int16_t* a, const int8_t* b, int pairs, int32_t* sums) {
  I32x4 left[kRows] = {};
  I32x4 right[kRows] = {};
  PLATEAU_PLAIN_LOOP
  for (const int8_t* end = b + static_cast<size_t>(pairs) * 16; b != end; a += 2 * kTileRows, b += 16) {
    const I16x8 bLeft = simd::loadSignedBytes(b);
    const I16x8 bRight = simd::loadSignedBytes(b + 8);
    for (int row = 0; row < kRows; ++row) {
      const I16x8 pair = simd::loadPair(a + 2 * row);
      left[row] += simd::dotPairs(pair, bLeft);
      right[row] += simd::dotPairs(pair, bRight);
    }
  }
  for (int row = 0; row < kRows; ++row) {
    simd::store(sums + row * kStripColumns, left[row]);
    simd::store(sums + row * kStripColumns + 4, right[row]);
  }
}

// Turns `count` sums into their part of a row of C.
void finish(const IntegerGemm& product, int row, int32_t rowSum, int first, int count, int32_t* sums) {
  const auto [zeros, integerBias, scales, bias] = product.perColumn;
  const float rowScale = product.rowScales != nullptr ? product.rowScales[row] : 1;
  PLATEAU_PLAIN_LOOP
  for (int i = 0, column = first; i < count; i += 4, column += 4) {
    I32x4 sum = simd::load<I32x4>(sums + i) - simd::load<I32x4>(zeros + column) * rowSum;
    if (integerBias != nullptr) sum += simd::load<I32x4>(integerBias + column);
    if (scales != nullptr) {
      F32x4 real = simd::toFloats(sum) * (simd::load(scales + column) * rowScale);
      if (bias != nullptr) real += simd::load(bias + column);
      sum = reinterpret_cast<I32x4>(real);
    }
    simd::store(sums + i, sum);
  }
  const size_t offset = static_cast<size_t>(row) * product.cStride + first;
  const auto reals = reinterpret_cast<const float*>(sums);
  if (product.cType == DataType::Int32) {
    std::copy_n(sums, count, static_cast<int32_t*>(product.c) + offset);
  } else if (product.cType == DataType::Float32) {
    activate(product.activation, reals, static_cast<float*>(product.c) + offset, count);
  } else {
    quantizeBytes(reals, count, 1, product.cZero, product.cType == DataType::Int8,
                  static_cast<uint8_t*>(product.c) + offset);
  }
}

void multiplyStrip(const IntegerGemm& product, int band, int firstColumn, Workspace& space) {
  const int firstRow = band * kBandRows;
  const int rows = std::min(kBandRows, product.rows - firstRow);
  const int columns = std::min(kStripColumns, product.columns - firstColumn);
  const auto pitch = static_cast<size_t>(rowPitch(product.depth));
  int16_t* tiles = space.rows() + kTileRows * pitch;
  if (space.band != band) {
    space.band = band;
    for (int row = 0; row < rows; ++row) {
      widenRow(product.a, firstRow + row, product.depth, space.rows() + row % kTileRows * pitch);
      if (row % kTileRows != kTileRows - 1 && row != rows - 1) continue;
      const int top = row - row % kTileRows;
      interleave(space.rows(), pitch, product.depth, tiles + top * pitch, space.rowSums + top);
    }
  }
  const auto pairs = static_cast<int>(ceilDiv(product.depth, 2));
  for (int column = 0; column < columns; column += kPanelWidth) {
    const int8_t* panel = product.b + static_cast<size_t>(firstColumn + column) * pairs * 2;
    PLATEAU_PLAIN_LOOP
    for (int row = 0; row < rows; row += kTileRows) {
      const auto kernel = rows - row == 1 ? multiplyTile<1> : multiplyTile<kTileRows>;
      kernel(tiles + row * pitch, panel, pairs, &space.sums[row][column]);
    }
  }
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < rows; ++row) {
    finish(product, firstRow + row, space.rowSums[row], firstColumn, columns, space.sums[row]);
  }
}

void convolveDepthwise(const IntegerGemm& product, int row, Workspace& space) {
  const int channels = product.columns;
  const int taps = product.depth / channels;
  widenRow(product.a, row, product.depth, space.rows());
  const int8_t* weights = product.b;
  for (int first = 0; first < channels; first += kStripColumns) {
    const int count = std::min(kStripColumns, channels - first);
    for (int i = 0; i < count; i += kPanelWidth) {
      // Each zero point, twice in its lane.
      const auto doubled = [&](int offset) {
        const auto zeros = simd::load<simd::U32x4>(product.perColumn.zeros + first + i + offset);
        return reinterpret_cast<I16x8>((zeros & 0xFFFFU) | zeros << 16);
      };
      const I16x8 leftZeros = doubled(0);
      const I16x8 rightZeros = doubled(4);
      const int16_t* pixels = space.rows() + first + i;
      I32x4 left{};
      I32x4 right{};
      PLATEAU_PLAIN_LOOP
      for (int tap = 0; tap < taps; tap += 2, weights += 16) {
        const auto even = simd::load<I16x8>(pixels + tap * channels);
        const auto odd = tap + 1 < taps ? simd::load<I16x8>(pixels + (tap + 1) * channels) : I16x8{};
        left += simd::dotPairs(__builtin_shufflevector(even, odd, 0, 8, 1, 9, 2, 10, 3, 11),
                               simd::loadSignedBytes(weights) - leftZeros);
        right += simd::dotPairs(__builtin_shufflevector(even, odd, 4, 12, 5, 13, 6, 14, 7, 15),
                                simd::loadSignedBytes(weights + 8) - rightZeros);
      }
      simd::store(space.sums[0] + i, left);
      simd::store(space.sums[0] + i + 4, right);
    }
    finish(product, row, 0, first, count, space.sums[0]);
  }
}

int64_t scratchBytes(int64_t rows, int64_t depth) { return workspaceBytes(rows, depth) * threadCount(); }

void multiply(const IntegerGemm& product, std::byte* scratch) {
  const auto bytes = static_cast<size_t>(workspaceBytes(product.rows, product.depth));
  const auto spaceOf = [&](int thread) -> Workspace& {
    return *reinterpret_cast<Workspace*>(scratch + bytes * thread);
  };
  if (product.isDepthwise) {
    return parallelItems(product.rows, product.depth,
                         [&](int row, int thread) { convolveDepthwise(product, row, spaceOf(thread)); });
  }
  PLATEAU_PLAIN_LOOP
  for (int thread = 0; thread < threadCount(); ++thread) spaceOf(thread).band = -1;
  const auto strips = static_cast<int>(ceilDiv(product.columns, kStripColumns));
  const int64_t cost = int64_t{std::min(product.rows, kBandRows)} * product.depth * kStripColumns / 16;
  parallelItems(static_cast<int>(ceilDiv(product.rows, kBandRows)) * strips, cost, [&](int task, int thread) {
    multiplyStrip(product, task / strips, task % strips * kStripColumns, spaceOf(thread));
  });
}

}  // namespace

const IntegerKernel kWideningKernel{.scratchBytes = scratchBytes, .multiply = multiply};

}  // namespace plateau::kernels
