// Attention for a block of queries, a block of keys at a time, with a running softmax.
//
// Each lane of a vector belongs to one query, so scores and outputs are held transposed, in *panels* of
// eight queries. The softmax then needs no sum across lanes, and one tile serves both products.
#include "kernels/attention/attention_head.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::load;
using simd::splat;
using simd::store;

constexpr int kPanel = 8;
constexpr int kKeyBlock = 128;

// Interleaves up to four rows: to[column * toStride + row] = rows[row][column], and zero for other rows.
[[gnu::noinline]] void interleave(const MatrixView& rows, int count, int columns, float* to, int toStride) {
  int column = 0;
  if (count >= 4 && rows.rowStride == 1) {
    PLATEAU_PLAIN_LOOP
    for (; column < columns; ++column) store(to + column * toStride, load(rows.at(0, column)));
  } else if (count >= 4 && rows.columnStride == 1) {
    for (; columns - column >= 4; column += 4) {
      F32x4 block[4];
      for (int i = 0; i < 4; ++i) block[i] = load(rows.at(i, 0) + column);
      simd::transpose(block[0], block[1], block[2], block[3]);
      for (int i = 0; i < 4; ++i) store(to + (column + i) * toStride, block[i]);
    }
  }
  PLATEAU_PLAIN_LOOP
  for (; column < columns; ++column) {
    for (int row = 0; row < 4; ++row) to[column * toStride + row] = row < count ? *rows.at(row, column) : 0;
  }
}

// The left side of a product, column by column. Its rows are filled up to a multiple of 4 with zeros.
struct PackedColumns {
  float* data;
  int stride;

  void pack(const MatrixView& matrix, int rows, int columns) const {
    // Columns that are contiguous already are copied one by one, which reads each cache line once.
    const int copied = matrix.rowStride == 1 ? rows & ~3 : 0;
    for (int column = 0; column < columns && copied > 0; ++column) {
      const float* from = matrix.at(0, column);
      float* to = data + column * stride;
      PLATEAU_PLAIN_LOOP
      for (const float* end = from + copied; from != end; from += 4, to += 4) {
        F32x4 part = load(from);
        simd::pin(part);  // Or the loop becomes memory.copy, a call out of wasm.
        store(to, part);
      }
    }
    for (int row = copied; row < rows; row += 4) {
      interleave(matrix.from(row, 0), rows - row, columns, data + row, stride);
    }
  }
};

template <int kRows>
[[gnu::noinline]] void multiplyTiles(PackedColumns left, int firstRow, int endRow, int depth,
                                     const float* panel, float* result, const float* kept) {
  for (int first = firstRow; first < endRow; first += kRows) {
    float* tile = result + first * kPanel;
    simd::pin(tile);
    F32x4 sums[2 * kRows] = {};
    if (kept != nullptr) {
      for (int i = 0; i < 2 * kRows; ++i) sums[i] = load(tile + 4 * i) * load(kept + 4 * (i % 2));
    }
    const float* column = left.data + first;
    const float* row = panel;
    const auto addStep = [&](int step) {
      simd::pin(column);
      const F32x4 low = load(row + step * kPanel);
      const F32x4 high = load(row + step * kPanel + 4);
      for (int i = 0; i < kRows; ++i) {
        const F32x4 factor = splat(column[i]);
        simd::pin(sums[2 * i] = simd::multiplyAdd(factor, low, sums[2 * i]));
        simd::pin(sums[2 * i + 1] = simd::multiplyAdd(factor, high, sums[2 * i + 1]));
      }
      column += left.stride;
    };
    // As in gemm_strip.cpp, an exit after every step keeps engines from hoisting all the loads.
#pragma nounroll
    for (int steps = depth; steps > 0; steps -= 4, row += 4 * kPanel) {
      simd::pin(row);
      addStep(0);
      if (steps == 1) break;
      addStep(1);
      if (steps == 2) break;
      addStep(2);
      if (steps == 3) break;
      addStep(3);
    }
    for (int i = 0; i < 2 * kRows; ++i) store(tile + 4 * i, sums[i]);
  }
}

// result = left x panel, or with `kept` result * kept + left x panel, where `kept` is one row.
void multiplyPanel(PackedColumns left, int rows, int depth, const float* panel, float* result,
                   const float* kept) {
  const int tall = simd::kRelaxed ? (rows + 3) / 12 * 12 : 0;
  if constexpr (simd::kRelaxed) multiplyTiles<6>(left, 0, tall, depth, panel, result, kept);
  multiplyTiles<4>(left, tall, rows, depth, panel, result, kept);
}

// The scores of one panel's queries for a run of keys.
struct ScorePanel {
  float* scores;
  int firstQuery;
  int queries;
  int firstKey;
  int keys;
};

// Calls apply(scores, mask's values) for four queries and one key at a time.
template <typename T, typename Apply>
void forEachMasked(const MatrixView& mask, const ScorePanel& panel, Apply apply) {
  for (int lane = 0; lane < panel.queries; lane += 4) {
    // The lanes that have no query repeat the last one's mask.
    const T* rows[4];
    for (int i = 0; i < 4; ++i) {
      rows[i] = mask.at<T>(panel.firstQuery + std::min(lane + i, panel.queries - 1), panel.firstKey);
    }
    float* scores = panel.scores + lane;
    PLATEAU_PLAIN_LOOP
    for (int key = 0; key < panel.keys; ++key, scores += kPanel) {
      const int at = key * mask.columnStride;
      store(scores, apply(load(scores), rows[0][at], rows[1][at], rows[2][at], rows[3][at]));
    }
  }
}

void applyMask(const ScoreMask& mask, const MatrixView& values, const ScorePanel& panel) {
  if (mask.kind != ScoreMask::Kind::Add) {
    const I32x4 flip = I32x4{} - (mask.kind == ScoreMask::Kind::FillIfTrue ? 1 : 0);
    const F32x4 fill = splat(mask.fill);
    forEachMasked<uint8_t>(values, panel, [=](F32x4 x, auto... bytes) {
      return ((I32x4{bytes...} == 0) ^ flip) < 0 ? fill : x;
    });
  } else if (values.rowStride != 0) {
    forEachMasked<float>(values, panel, [](F32x4 x, auto... addends) { return x + F32x4{addends...}; });
  } else {
    const float* addend = values.at(0, panel.firstKey);
    const int stride = values.columnStride;
    float* scores = panel.scores;
    PLATEAU_PLAIN_LOOP
    for (int left = panel.keys; left > 0; --left, scores += kPanel, addend += stride) {
      const F32x4 value = splat(*addend);
      store(scores, load(scores) + value);
      store(scores + 4, load(scores + 4) + value);
    }
  }
}

// Masks the keys that only some of the panel's queries see.
void hideUnseenKeys(const AttentionHead& head, const ScorePanel& panel) {
  if (!head.attention.isCausal) return;
  PLATEAU_PLAIN_LOOP
  for (int lane = 0; lane < panel.queries; ++lane) {
    const int first = std::min(head.firstKey(panel.firstQuery + lane) - panel.firstKey, panel.keys);
    const int end = std::max(head.endKey(panel.firstQuery + lane) - panel.firstKey, 0);
    PLATEAU_PLAIN_LOOP
    for (int key = 0; key < first; ++key) panel.scores[key * kPanel + lane] = -INFINITY;
    PLATEAU_PLAIN_LOOP
    for (int key = end; key < panel.keys; ++key) panel.scores[key * kPanel + lane] = -INFINITY;
  }
}

// Turns scores into weights relative to the largest score so far, and updates that and the weights' sum.
// `kept` gets the factor that brings earlier weights to the same scale.
[[gnu::noinline]] void weigh(float* scores, int keys, float* largest, float* sums, float* kept) {
  float* const end = scores + keys * kPanel;
  F32x4 low = load(largest);
  F32x4 high = load(largest + 4);
  for (const float* row = scores; row != end; row += kPanel) {
    low = simd::max(low, load(row));
    high = simd::max(high, load(row + 4));
  }
  PLATEAU_PLAIN_LOOP
  for (int lane = 0; lane < kPanel; lane += 4) {
    const F32x4 top = lane == 0 ? low : high;
    // While every key so far is masked, the weights must be zero and not NaN.
    const F32x4 shift = top == -INFINITY ? F32x4{} : top;
    const F32x4 factor = simd::expNoOverflow(load(largest + lane) - shift);
    F32x4 sum{};
    for (float* row = scores + lane; row < end; row += kPanel) {
      const F32x4 weight = simd::expNoOverflow(load(row) - shift);
      store(row, weight);
      sum += weight;
    }
    store(largest + lane, top);
    store(sums + lane, load(sums + lane) * factor + sum);
    store(kept + lane, factor);
  }
}

// Divides four queries' outputs by their sums, and writes those of the first `count`.
void writeOutputs(const Attention& attention, const float* outputs, F32x4 sums, const MatrixView& to,
                  int count) {
  const F32x4 factor = 1.0F / sums;
  const bool zeroes = attention.zeroesUndefinedRows || attention.keys == 0;
  const I32x4 isKept = zeroes ? sums > 0 : I32x4{} - 1;
  for (int column = 0; column < attention.valueDepth; column += 4) {
    F32x4 block[4];
    for (int i = 0; i < 4; ++i)
      block[i] = isKept < 0 ? load(outputs + (column + i) * kPanel) * factor : F32x4{};
    simd::transpose(block[0], block[1], block[2], block[3]);
    const int columns = attention.valueDepth - column;
    for (int i = 0; i < 4 && i < count; ++i) {
      float* row = to.at(i, 0) + column;
      columns >= 4 ? store(row, block[i]) : simd::storeFirst(row, block[i], columns);
    }
  }
}

// The sizes of the parts of the scratch, in floats.
struct Layout {
  explicit Layout(const Attention& attention)
      : queries(roundUp(std::min(attention.queries, kQueryBlock), kPanel)),
        keys(roundUp(std::min(attention.keys, kKeyBlock), 4)),
        valueRows(roundUp(attention.valueDepth, 4)) {}

  int64_t queries;
  int64_t keys;
  int64_t valueRows;
};

// Keeps the columns of the packed keys from falling into the same few sets of the cache.
constexpr int kSkew = 4;

}  // namespace

int64_t blockScratchCount(const Attention& attention) {
  const Layout layout(attention);
  return (layout.queries + layout.keys + kSkew) * (attention.depth + layout.valueRows) + 2 * layout.queries +
         layout.keys * kPanel;
}

void attendQueryBlock(const AttentionHead& head, int firstQuery, int queries, float* scratch) {
  const Attention& attention = head.attention;
  const Layout layout(attention);
  const int depth = attention.depth;
  const auto valueRows = static_cast<int>(layout.valueRows);
  float* const queryPanels = scratch;
  float* const outputPanels = queryPanels + layout.queries * depth;
  float* const largest = outputPanels + layout.queries * valueRows;
  float* const sums = largest + layout.queries;
  const PackedColumns packedKeys{sums + layout.queries, static_cast<int>(layout.keys) + kSkew};
  const PackedColumns packedValues{packedKeys.data + packedKeys.stride * depth, valueRows};
  float* const scores = packedValues.data + layout.keys * valueRows;

  const auto lanes = static_cast<int>(roundUp(queries, kPanel));
  for (int lane = 0; lane < lanes; lane += 4) {
    interleave(head.query.from(firstQuery + lane, 0), queries - lane, depth,
               queryPanels + (lane & -kPanel) * depth + lane % kPanel, kPanel);
    store(largest + lane, splat(head.sink));
    store(sums + lane, splat(head.sink == -INFINITY ? 0 : 1));
  }
  simd::transform(queryPanels, queryPanels, lanes * depth,
                  [scale = attention.scale](F32x4 x) { return x * scale; });
  std::fill_n(outputPanels, lanes * valueRows, 0.0F);

  const int endKey = head.endKey(firstQuery + queries - 1);
  for (int firstKey = head.firstKey(firstQuery), keys = 0; firstKey < endKey; firstKey += keys) {
    keys = std::min(kKeyBlock, endKey - firstKey);
    packedKeys.pack(head.key.from(firstKey, 0), keys, depth);
    packedValues.pack(head.value.from(firstKey, 0).transposed(), attention.valueDepth, keys);
    for (int lane = 0; lane < queries; lane += kPanel) {
      const ScorePanel panel{scores, firstQuery + lane, std::min(kPanel, queries - lane), firstKey, keys};
      if (head.endKey(panel.firstQuery + panel.queries - 1) <= firstKey) continue;
      multiplyPanel(packedKeys, keys, depth, queryPanels + lane * depth, scores, nullptr);
      if (attention.softcap > 0) capScores(scores, keys * kPanel, attention.softcap);
      for (int i = 0; i < attention.maskCount; ++i) applyMask(attention.masks[i], head.masks[i], panel);
      hideUnseenKeys(head, panel);
      float kept[kPanel];
      weigh(scores, keys, largest + lane, sums + lane, kept);
      multiplyPanel(packedValues, valueRows, keys, scores, outputPanels + lane * valueRows, kept);
    }
  }

  for (int lane = 0; lane < queries; lane += 4) {
    writeOutputs(attention, outputPanels + (lane & -kPanel) * valueRows + lane % kPanel, load(sums + lane),
                 head.output.from(firstQuery + lane, 0), queries - lane);
  }
}

}  // namespace plateau::kernels
