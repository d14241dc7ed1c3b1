#include "kernels/products/gemm.h"

#include <algorithm>
#include <cstring>

#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// B is taken a band of columns at a time. Every row of A passes over the band, so it should be small enough
// to stay in the second-level cache.
constexpr int kBandFloats = 32 * 1024;
constexpr int kLeastBandColumns = 4 * kPanelWidth;
// Multiply-adds. Less than this is not worth handing to another thread.
constexpr int64_t kTaskWork = 128 * 1024;
// A thread's scratch starts with the number of the band that it holds, in a cache line of its own.
constexpr int kScratchHeader = 16;

int divideUp(int value, int step) { return (value - 1) / step + 1; }

void packRowMajor(const float* from, int stride, int depth, int panels, float* to) {
  // A few rows at a time, so that both sides use whole cache lines.
  constexpr int kRowsAtOnce = 8;
  for (int first = 0; first < depth; first += kRowsAtOnce) {
    const int end = std::min(first + kRowsAtOnce, depth);
    for (int panel = 0; panel < panels; ++panel) {
      for (int k = first; k < end; ++k) {
        const float* row = from + k * stride + panel * kPanelWidth;
        float* step = to + (panel * depth + k) * kPanelWidth;
        simd::store(step, simd::load(row));
        simd::store(step + 4, simd::load(row + 4));
      }
    }
  }
}

// Four columns of one panel.
void packColumnMajor(const float* from, int stride, int depth, float* to) {
  int k = 0;
  for (; k + 4 <= depth; k += 4) {
    F32x4 square[4];
    for (int i = 0; i < 4; ++i) square[i] = simd::load(from + i * stride + k);
    simd::transpose(square[0], square[1], square[2], square[3]);
    for (int i = 0; i < 4; ++i) simd::store(to + (k + i) * kPanelWidth, square[i]);
  }
  for (; k < depth; ++k) {
    simd::store(to + k * kPanelWidth,
                F32x4{from[k], from[stride + k], from[2 * stride + k], from[3 * stride + k]});
  }
}

void supplyStrided(const void* source, int depth, int firstColumn, int columns, float* packed) {
  StridedMatrix part = *static_cast<const StridedMatrix*>(source);
  part.data += firstColumn * part.columnStride;
  packPanels(part, depth, columns, packed);
}

TileRun gatherMatrixRows(const void* source, int tile, Segment* segments) {
  const Gemm& product = *static_cast<const Gemm*>(source);
  const int first = tile * kTileRows;
  const int left = product.rows - first;
  const int rows = std::min(left, kTileRows);
#pragma clang loop vectorize(disable)
  for (int row = 0; row < rows; ++row) segments->rows[row] = product.a + (first + row) * product.aStride;
  segments->firstStep = 0;
  segments->steps = product.depth;
  if (left < 2 * kTileRows) return {first * product.cStride, rows, 1};
  return {first * product.cStride, rows, 1, left / kTileRows, kTileRows * product.aStride};
}

// A task is some tiles against one band of columns. Neighbouring tasks share the band.
class Schedule {
 public:
  Schedule(const Gemm& product, const Tiles& tiles, float* scratch, bool serial)
      : product_(product), tiles_(tiles), scratch_(scratch) {
    const int depth = std::max(product.depth, 1);
    const int64_t work = int64_t{tiles.count} * kTileRows * product.columns;
    threads_ = serial || work < 2 * kTaskWork / depth ? 1 : threadCount();
    bandColumns_ = std::max(kBandFloats / depth / kLeastBandColumns, 1) * kLeastBandColumns;
    // With few rows, narrower bands give every thread some work, and let supplied panels be used while they
    // are still in the first-level cache.
    const bool hasFewRows = tiles.count < 4 * threads_ && (threads_ > 1 || product.b.supplier != nullptr);
    if (hasFewRows) bandColumns_ = std::max(bandColumns_ / 4 / kLeastBandColumns, 1) * kLeastBandColumns;
    bandColumns_ = std::min<int>(bandColumns_, roundUp(product.columns, kPanelWidth));
    const int64_t tileWork = int64_t{kTileRows} * bandColumns_ * depth;
    taskTiles_ = threads_ == 1 ? tiles.count : static_cast<int>(ceilDiv(kTaskWork, tileWork));
    bandTasks_ = divideUp(tiles.count, taskTiles_);
  }

  void run() {
    if (product_.b.supplier != nullptr) {
      scratchStride_ = static_cast<int>(gemmScratchCount(product_.depth, product_.columns));
      for (int thread = 0; thread < threads_; ++thread) scratch_[thread * scratchStride_] = -1;
    }
    const int tasks = divideUp(product_.columns, bandColumns_) * bandTasks_;
    if (threads_ > 1) return parallelFor(tasks, [this](int task, int thread) { runTask(task, thread); });
    for (int task = 0; task < tasks; ++task) runTask(task, 0);
  }

 private:
  const float* panelsOf(int band, int columns, int thread) const {
    const Panels& b = product_.b;
    const int first = band * bandColumns_;
    if (b.supplier == nullptr) return static_cast<const float*>(b.source) + first * product_.depth;
    float* own = scratch_ + thread * scratchStride_;
    if (std::memcmp(own, &band, sizeof band) != 0) {
      std::memcpy(own, &band, sizeof band);
      b.supplier(b.source, product_.depth, first, columns, own + kScratchHeader);
    }
    return own + kScratchHeader;
  }

  [[gnu::noinline]] void runTask(int task, int thread) const {
    const int band = task / bandTasks_;
    const int column = band * bandColumns_;
    const int firstTile = task % bandTasks_ * taskTiles_;
    const int endTile = firstTile + std::min(taskTiles_, tiles_.count - firstTile);
    Segment only;
    Segment* segments = tiles_.segments != nullptr ? tiles_.segments + thread * tiles_.mostSegments : &only;
    Strip strip{.segments = segments,
                .columns = std::min(bandColumns_, product_.columns - column),
                .depth = product_.depth,
                .cStride = product_.cStride};
    strip.panels = panelsOf(band, strip.columns, thread);
    for (int tile = firstTile; tile < endTile;) {
      const TileRun run = tiles_.gather(tiles_.source, tile, segments);
      const int count = std::min(run.tiles, endTile - tile);
      tile += count;
      if (run.rows == 0) continue;
      strip.rows = run.rows;
      strip.segmentCount = run.segmentCount;
      strip.c = product_.c + run.offset + column;
      multiplyStrips(strip, shifted(product_.epilogue, column, run.offset + column), count, run.step);
    }
  }

  const Gemm& product_;
  const Tiles& tiles_;
  float* scratch_;
  int scratchStride_ = 0;
  int threads_;
  int bandColumns_;
  int taskTiles_;
  int bandTasks_;
};

void multiplyMatrix(const Gemm& product, float* scratch, bool serial) {
  if (product.rows == 0) return;
  multiplyTiles(product, {divideUp(product.rows, kTileRows), gatherMatrixRows, &product}, scratch, serial);
}

}  // namespace

void packPanels(const StridedMatrix& b, int depth, int columns, float* packed) {
  const auto place = [&](int column) {
    return packed + column / kPanelWidth * depth * kPanelWidth + column % kPanelWidth;
  };
  int column = 0;
  if (b.columnStride == 1) {
    packRowMajor(b.data, b.depthStride, depth, columns / kPanelWidth, packed);
    column = columns / kPanelWidth * kPanelWidth;
  } else if (b.depthStride == 1) {
    for (; column + 4 <= columns; column += 4) {
      packColumnMajor(b.data + column * b.columnStride, b.columnStride, depth, place(column));
    }
  }
  for (; column < columns || column % kPanelWidth != 0; ++column) {
    float* to = place(column);
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < depth; ++k) {
      to[k * kPanelWidth] = column < columns ? b.data[k * b.depthStride + column * b.columnStride] : 0;
    }
  }
}

Panels Panels::strided(const StridedMatrix& matrix) { return {&matrix, supplyStrided}; }

int64_t gemmScratchCount(int64_t depth, int64_t columns) {
  const int64_t band = std::max<int64_t>(kBandFloats, depth * kLeastBandColumns);
  return kScratchHeader + roundUp(std::min(packedCount(depth, columns), band), kScratchHeader);
}

void multiplyTiles(const Gemm& product, const Tiles& tiles, float* scratch, bool serial) {
  if (tiles.count > 0 && product.columns > 0) Schedule(product, tiles, scratch, serial).run();
}

void gemm(const Gemm& product, float* scratch) { multiplyMatrix(product, scratch, false); }

void gemmSerial(const Gemm& product, float* scratch) { multiplyMatrix(product, scratch, true); }

}  // namespace plateau::kernels
