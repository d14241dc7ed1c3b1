#include "kernels/products/gemm_strip.h"

#include <algorithm>

#include "kernels/products/register_tile.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Where a tile's sums go. This is not part of Strip, so that the last panel can send them to the stack.
struct Store {
  const float* bias;
  const float* addend;
  float* c;
  int cStride;
  Bounds bounds;
};

template <int kRows, int kPanels>
struct Sums : RegisterTile<kRows, kPanels> {
  [[gnu::always_inline]] void start(const float* bias) {
#pragma unroll
    for (int v = 0; v < this->kVectors; ++v) {
      const F32x4 first = bias != nullptr ? simd::load(bias + 4 * v) : F32x4{};
#pragma unroll
      for (int row = 0; row < kRows; ++row) this->sums[row][v] = first;
    }
  }

  [[gnu::always_inline]] void addSegment(const Segment& segment, const float* panels, int panelStride) {
    const float* a[kRows];
    const float* b[kPanels];
#pragma unroll
    for (int row = 0; row < kRows; ++row) a[row] = segment.rows[row];
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel)
      b[panel] = panels + panel * panelStride + segment.firstStep * kPanelWidth;
    this->add(a, b, segment.steps);
  }

  // For rows that lie `shift` elements past the segment's, and `stride` apart.
  [[gnu::always_inline]] void addEvenRows(const Segment& segment, int shift, int stride, const float* panel) {
    const float* a[kRows] = {segment.rows[0] + shift};
#pragma unroll
    for (int row = 1; row < kRows; ++row) a[row] = a[row - 1] + stride;
    const float* b[] = {panel + segment.firstStep * kPanelWidth};
    const int steps = segment.steps;
    __builtin_assume(steps > 0);
    this->add(a, b, steps);
  }

  [[gnu::always_inline]] void write(const Store& store, int firstColumn) {
    const int stride = store.cStride;
    if (store.addend != nullptr) {
      const float* addend = store.addend + firstColumn;
      this->forEach([&](F32x4& sum, int row, int column) {
        if (row > 0 && column == 0) simd::pin(addend += stride);
        sum += simd::load(addend + column);
      });
    }
    const Bounds bounds = store.bounds;
    float* c = store.c + firstColumn;
    this->forEach([&](F32x4 sum, int row, int column) {
      if (row > 0 && column == 0) c += stride;
      simd::store(c + column, bounds.apply(sum));
    });
  }
};

// Does as many whole tiles as fit from `column` to `end`, and returns where it stopped.
template <int kRows, int kPanels>
[[gnu::noinline]] int multiplyPanels(const Strip& strip, const float* panels, const Store& store, int column,
                                     int end) {
  for (; column + kPanels * kPanelWidth <= end; column += kPanels * kPanelWidth) {
    Sums<kRows, kPanels> sums;
    sums.start(store.bias != nullptr ? store.bias + column : nullptr);
    for (int i = 0; i < strip.segmentCount; ++i) {
      sums.addSegment(strip.segments[i], panels + column * strip.depth, strip.depth * kPanelWidth);
    }
    sums.write(store, column);
  }
  return column;
}

// A run of strips of whole tiles, whose rows are evenly spaced in A. At a small depth, much of a tile's time
// would otherwise go into reading its table of segments.
template <bool kHasOneSegment>
[[gnu::noinline]] void multiplyRun(const Strip& strip, const Store& store, int first, int end, int step) {
  const int aStride = step / kTileRows;
  const int columns = strip.columns;
  const int panelStride = strip.depth * kPanelWidth;
  const int cStride = store.cStride;
  const float* const bias = store.bias;
  const float* const addend = store.addend;
  const Segment* const segments = strip.segments;
  const Segment* const segmentsEnd = segments + strip.segmentCount;
  const Segment only = kHasOneSegment ? *segments : Segment{};
  for (int index = first; index < end; ++index) {
    const int offset = index * kTileRows * cStride;
    float* const c = store.c + offset;
    const float* panel = strip.panels;
    int column = 0;
    do {
      Sums<kTileRows, 1> sums;
      sums.start(bias != nullptr ? bias + column : nullptr);
      if constexpr (kHasOneSegment) {
        sums.addEvenRows(only, index * step, aStride, panel);
      } else {
        const Segment* segment = segments;
        do sums.addEvenRows(*segment, index * step, aStride, panel);
        while (++segment != segmentsEnd);
      }
      sums.write({nullptr, addend != nullptr ? addend + offset : nullptr, c, cStride, store.bounds}, column);
      panel += panelStride;
      column += kPanelWidth;
    } while (column < columns);
  }
}

// One or two rows take several panels at once. With fewer sums, each multiply-add would have to wait for the
// one before it.
int multiplyWholePanels(const Strip& strip, const float* panels, const Store& store, int end) {
  int column = 0;
  switch (strip.rows) {
    case 1:
      if (end >= 4 * kPanelWidth) column = multiplyPanels<1, 4>(strip, panels, store, 0, end);
      return multiplyPanels<1, 1>(strip, panels, store, column, end);
    case 2:
      if (end >= 2 * kPanelWidth) column = multiplyPanels<2, 2>(strip, panels, store, 0, end);
      return multiplyPanels<2, 1>(strip, panels, store, column, end);
    case 3:
      return multiplyPanels<3, 1>(strip, panels, store, 0, end);
    case 4:
      return multiplyPanels<4, 1>(strip, panels, store, 0, end);
    case 5:
      return multiplyPanels<std::min(5, kTileRows), 1>(strip, panels, store, 0, end);
    default:
      return multiplyPanels<kTileRows, 1>(strip, panels, store, 0, end);
  }
}

// The last panel is whole in B but not in C, so it goes through a tile on the stack.
void multiplyEdge(const Strip& strip, const Store& store, int column) {
  const int width = strip.columns - column;
  F32x4 bias[kPanelVectors] = {};
  float tile[kTileRows][kPanelWidth];
  for (int v = 0; v < kPanelVectors && 4 * v < width; ++v) {
    if (store.bias != nullptr) bias[v] = simd::loadFirst(store.bias + column + 4 * v, width - 4 * v);
  }
  for (int row = 0; row < strip.rows && store.addend != nullptr; ++row) {
    const float* addend = store.addend + row * store.cStride + column;
    simd::store(tile[row], simd::loadFirst(addend, width));
    simd::store(tile[row] + 4, width > 4 ? simd::loadFirst(addend + 4, width - 4) : F32x4{});
  }
  const Store onStack{reinterpret_cast<const float*>(bias), store.addend != nullptr ? tile[0] : nullptr,
                      tile[0], kPanelWidth, store.bounds};
  multiplyWholePanels(strip, strip.panels + column * strip.depth, onStack, kPanelWidth);
  float* c = store.c + column;
#pragma nounroll
  for (int row = 0; row < strip.rows; ++row, c += store.cStride) {
    simd::storeFirst(c, simd::load(tile[row]), width);
    if (width > 4) simd::storeFirst(c + 4, simd::load(tile[row] + 4), width - 4);
  }
}

// Any strips. The segments are those of strip `first`, and are moved on.
void multiplyOneByOne(const Strip& strip, const Store& whole, int first, int end, int step) {
  for (int index = first; index < end; ++index) {
    Store store = whole;
    store.c += index * kTileRows * strip.cStride;
    if (store.addend != nullptr) store.addend += index * kTileRows * strip.cStride;
    const int column = multiplyWholePanels(strip, strip.panels, store, strip.columns);
    if (column < strip.columns) multiplyEdge(strip, store, column);
#pragma nounroll
    for (int i = 0; i < strip.segmentCount && step != 0; ++i) {
      for (const float*& row : strip.segments[i].rows) row += step;
    }
  }
}

template <Activation::Kind kKind>
void activateAndScale(const Epilogue& epilogue, float* c, int cStride, int rows, int columns) {
  const Activation activation = epilogue.activation;
  for (int column = 0; column < columns; column += 4) {
    const int lanes = std::min(columns - column, 4);
    const auto load = [&](const float* from) {
      return lanes == 4 ? simd::load(from) : simd::loadFirst(from, lanes);
    };
    const F32x4 scale = load(epilogue.scale + column);
    const F32x4 shift = load(epilogue.shift + column);
    const auto apply = [&](F32x4 x) { return simd::multiplyAdd(activation.apply<kKind>(x), scale, shift); };
    float* at = c + column;
    if (lanes == 4) {
      for (int row = 0; row < rows; ++row, at += cStride) simd::store(at, apply(simd::load(at)));
    } else {
      for (int row = 0; row < rows; ++row, at += cStride) simd::storeFirst(at, apply(load(at)), lanes);
    }
  }
}

}  // namespace

void multiplyStrips(const Strip& strip, const Epilogue& epilogue, int count, int step) {
  const Store store{epilogue.bias, epilogue.addend, strip.c, strip.cStride, Bounds(epilogue.activation)};
  const bool isRun =
      count > 1 && strip.columns % kPanelWidth == 0 && strip.segmentCount > 0 && strip.depth > 0;
  const auto multiply = !isRun                    ? multiplyOneByOne
                        : strip.segmentCount == 1 ? multiplyRun<true>
                                                  : multiplyRun<false>;
  if (!needsFinish(epilogue)) return multiply(strip, store, 0, count, step);
  // Narrow strips are finished several at a time, while they still fit the first-level cache.
  constexpr int kFinishElements = 1024;
  const int stripsAtOnce = (kFinishElements - 1) / (kTileRows * strip.columns) + 1;
  for (int first = 0; first < count; first += stripsAtOnce) {
    const int strips = std::min(stripsAtOnce, count - first);
    multiply(strip, store, first, first + strips, step);
    const int offset = first * kTileRows * strip.cStride;
    finish(shifted(epilogue, 0, offset), strip.c + offset, strip.cStride, strips * strip.rows, strip.columns);
  }
}

void finish(const Epilogue& epilogue, float* c, int cStride, int rows, int columns) {
  using enum Activation::Kind;
  if (epilogue.activation.kind == HardSwish && epilogue.scale != nullptr) {
    activateAndScale<HardSwish>(epilogue, c, cStride, rows, columns);
  } else {
    if (!epilogue.activation.isClamp()) {
      const int runs = cStride == columns ? 1 : rows;
      const int length = cStride == columns ? rows * columns : columns;
      for (int run = 0; run < runs; ++run)
        activate(epilogue.activation, c + run * cStride, c + run * cStride, length);
    }
    if (epilogue.scale != nullptr) activateAndScale<None>(epilogue, c, cStride, rows, columns);
  }
  if (epilogue.lateAddend == nullptr) return;
  for (int row = 0; row < rows; ++row) addTo(c + row * cStride, epilogue.lateAddend + row * cStride, columns);
}

void addTo(float* sums, const float* addend, int count) {
  int i = 0;
  for (; i + 4 <= count; i += 4) simd::store(sums + i, simd::load(sums + i) + simd::load(addend + i));
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) sums[i] += addend[i];
}

}  // namespace plateau::kernels
