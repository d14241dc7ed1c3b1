// One row uses each weight once, so its product is only as fast as memory. A processor fetches ahead best
// along a few long streams, so the panels are cut into that many runs, and a tile takes the next panel of
// each.
#include "kernels/products/single_row.h"

#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kStreams = 4;
// Smaller weights are likely to be in a cache.
constexpr int64_t kLeastWeights = 128 * 1024;

// `columns` is a multiple of kStreams panels.
[[gnu::noinline]] void multiplyColumns(const Gemm& product, int first, int columns) {
  const Epilogue& epilogue = product.epilogue;
  const int run = columns / kStreams;
  const float* streams[kStreams];
  for (int i = 0; i < kStreams; ++i)
    streams[i] = static_cast<const float*>(product.b.source) + (first + i * run) * product.depth;
  for (int column = first; column < first + run; column += kPanelWidth) {
    const auto columnOf = [&](int v) { return column + v / 2 * run + v % 2 * 4; };
    F32x4 sums[2 * kStreams] = {};
    if (epilogue.bias != nullptr) {
      for (int v = 0; v < 2 * kStreams; ++v) sums[v] = simd::load(epilogue.bias + columnOf(v));
    }
    PLATEAU_PLAIN_LOOP
    for (const float *a = product.a, *end = a + product.depth; a != end; ++a) {
      const F32x4 value = simd::splat(*a);
      for (int v = 0; v < 2 * kStreams; ++v)
        simd::pin(sums[v] = simd::multiplyAdd(value, simd::load(streams[v / 2] + v % 2 * 4), sums[v]));
      for (const float*& stream : streams) simd::pin(stream += kPanelWidth);
    }
    if (epilogue.addend != nullptr) {
      for (int v = 0; v < 2 * kStreams; ++v) sums[v] += simd::load(epilogue.addend + columnOf(v));
    }
    const Bounds bounds(epilogue.activation);
    for (int v = 0; v < 2 * kStreams; ++v) simd::store(product.c + columnOf(v), bounds.apply(sums[v]));
  }
  if (needsFinish(epilogue)) finish(shifted(epilogue, first, first), product.c + first, columns, 1, columns);
}

}  // namespace

bool suitsSingleRow(const Gemm& product) {
  return product.rows == 1 && product.b.supplier == nullptr &&
         int64_t{product.depth} * product.columns >= kLeastWeights;
}

void multiplySingleRow(const Gemm& product) {
  constexpr int kTileColumns = kStreams * kPanelWidth;
  const int64_t weights = int64_t{product.depth} * product.columns;
  const int tiles = product.columns / kTileColumns;
  parallelShares(tiles, weights / kLeastWeights, [&](int first, int end) {
    multiplyColumns(product, first * kTileColumns, (end - first) * kTileColumns);
  });
  const int done = tiles * kTileColumns;
  Gemm rest = product;
  rest.columns -= done;
  rest.b = Panels::packed(static_cast<const float*>(product.b.source) + done * product.depth);
  rest.c += done;
  rest.epilogue = shifted(product.epilogue, done, done);
  gemm(rest);
}

}  // namespace plateau::kernels
