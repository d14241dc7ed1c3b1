// Attention for a *band* of queries, as in a prompt. It takes the keys a *strip* at a time, and keeps a
// running softmax, which it corrects whenever a strip holds a larger score than those before.
//
// Scores and outputs are held transposed, in *panels* of eight queries, so that each element of a vector
// belongs to another query. The softmax then never sums across a vector, and one loop serves both products.
#include <utility>

#include "kernels/attention/attention_task.h"
#include "kernels/simd/side_by_side.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::load;
using simd::splat;
using simd::store;

constexpr int kPanel = 8;
constexpr int kStripKeys = 128;

// Interleaves up to four rows: to[column * toStride + row] = rows[row][column], and zero for other rows.
[[gnu::noinline]] void interleave(const MatrixView& rows, int count, int columns, float* to, int toStride) {
  int column = 0;
  if (count >= 4 && rows.rowStride == 1) {
    PLATEAU_PLAIN_LOOP
    for (; column < columns; ++column) store(to + column * toStride, load(rows.at(0, column)));
  } else if (count >= 4 && rows.columnStride == 1) {
    for (; columns - column >= 4; column += 4) {
      F32x4 square[4];
      for (int i = 0; i < 4; ++i) square[i] = load(rows.at(i, 0) + column);
      simd::transpose(square[0], square[1], square[2], square[3]);
      for (int i = 0; i < 4; ++i) store(to + (column + i) * toStride, square[i]);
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
        simd::pin(part);  // Otherwise the compiler makes the loop a slow call to memory.copy.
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
    // An exit after every step keeps engines from loading all four steps first, which spills.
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

// result = left x panel. With `kept`, which has a factor for each query, result * kept is added to that.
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
void hideUnseenKeys(const AttentionTask& task, const ScorePanel& panel) {
  const bool seesAll = task.firstKey(panel.firstQuery + panel.queries - 1) <= panel.firstKey &&
                       task.endKey(panel.firstQuery) >= panel.firstKey + panel.keys;
  if (seesAll) return;
  PLATEAU_PLAIN_LOOP
  for (int lane = 0; lane < panel.queries; ++lane) {
    const int first = std::min(task.firstKey(panel.firstQuery + lane) - panel.firstKey, panel.keys);
    const int end = std::max(task.endKey(panel.firstQuery + lane) - panel.firstKey, 0);
    PLATEAU_PLAIN_LOOP
    for (int key = 0; key < first; ++key) panel.scores[key * kPanel + lane] = -INFINITY;
    PLATEAU_PLAIN_LOOP
    for (int key = end; key < panel.keys; ++key) panel.scores[key * kPanel + lane] = -INFINITY;
  }
}

// Turns scores into weights relative to the largest score so far, and updates that and the weights' sum.
// `kept` gets the factor that brings earlier weights to the same scale.
[[gnu::noinline]] void weigh(float* scores, int keys, float* largest, float* sums, float* kept) {
  constexpr int kKeysAtOnce = 4;
  PLATEAU_PLAIN_LOOP
  for (; keys % kKeysAtOnce != 0; ++keys) {
    store(scores + keys * kPanel, splat(-INFINITY));
    store(scores + keys * kPanel + 4, splat(-INFINITY));
  }
  float* const end = scores + keys * kPanel;
  simd::Vectors<2 * kKeysAtOnce> tops;
  simd::setEach(tops, [&](size_t i) { return load(largest + i % 2 * 4); });
  PLATEAU_PLAIN_LOOP
  for (const float* row = scores; row != end; row += kKeysAtOnce * kPanel) {
    simd::pin(row);
    simd::setEach(tops, [&](size_t i) { return simd::max(tops[i], load(row + 4 * i)); });
  }
  for (size_t i = 2; i < tops.size(); ++i) tops[i % 2] = simd::max(tops[i % 2], tops[i]);
  PLATEAU_PLAIN_LOOP
  for (int lane = 0; lane < kPanel; lane += 4) {
    const F32x4 top = lane == 0 ? tops[0] : tops[1];
    // While every key so far is masked, the weights must be zero and not NaN.
    const F32x4 shift = top == -INFINITY ? F32x4{} : top;
    const F32x4 factor = simd::expNoOverflow(load(largest + lane) - shift);
    store(largest + lane, top);
    store(kept + lane, factor);
    F32x4 sum{};
    for (float* row = scores + lane; row < end; row += kKeysAtOnce * kPanel) {
      simd::pin(row);
      simd::Vectors<kKeysAtOnce> weights;
      simd::setEach(weights, [&](size_t i) { return load(row + i * kPanel) - shift; });
      simd::exponentiateEach(weights);
      for (int i = 0; i < kKeysAtOnce; ++i) store(row + i * kPanel, weights[i]);
      sum += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    store(sums + lane, load(sums + lane) * load(kept + lane) + sum);
  }
}

// Divides the outputs of up to four queries by the sums of their weights, and writes them.
void writeOutputs(const AttentionTask& task, const AttentionTask::Head& head, int firstQuery, int count,
                  const float* outputs, const float* sums) {
  const int valueDepth = task.attention.valueDepth;
  const F32x4 factor = 1.0F / load(sums);
  int32_t isZeroed[4] = {};
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i)
    isZeroed[i] = sums[i] > 0 || !task.isZeroed(head, firstQuery + i, sums[i]) ? 0 : 1;
  const I32x4 isKept = load<I32x4>(isZeroed) == 0;
  for (int column = 0; column < valueDepth; column += 4) {
    F32x4 square[4];
    for (int i = 0; i < 4; ++i)
      square[i] = isKept < 0 ? load(outputs + (column + i) * kPanel) * factor : F32x4{};
    simd::transpose(square[0], square[1], square[2], square[3]);
    const int columns = valueDepth - column;
    for (int i = 0; i < 4 && i < count; ++i) {
      float* row = head.output.at(firstQuery + i, 0) + column;
      columns >= 4 ? store(row, square[i]) : simd::storeFirst(row, square[i], columns);
    }
  }
}

// A task's scratch, and the steps that use it. A *lane* is one query of one head.
class Band {
 public:
  static int64_t scratchCount(const Attention& attention) {
    constexpr int64_t kMostLanes =
        int64_t{AttentionTask::kMostHeads} * bandQueries(AttentionTask::kMostHeads);
    const int64_t lanes =
        std::min(AttentionTask::kMostHeads * roundUp(attention.queries, kPanel), kMostLanes);
    const int64_t keys = stripKeys(attention);
    const int64_t depths = attention.depth + roundUp(attention.valueDepth, 4);
    return (lanes + keys + kSkew) * depths + 2 * lanes + keys * kPanel + int64_t{4} * attention.depth;
  }

  Band(const AttentionTask& task, int firstQuery, int queries, float* scratch)
      : task_(task),
        attention_(task.attention),
        firstQuery_(firstQuery),
        queries_(queries),
        lanesPerHead_(static_cast<int>(roundUp(queries, kPanel))),
        valueRows_(static_cast<int>(roundUp(attention_.valueDepth, 4))) {
    const auto take = [&](int count) { return std::exchange(scratch, scratch + count); };
    const int lanes = task.headCount * lanesPerHead_;
    const int keys = stripKeys(attention_);
    queryPanels_ = take(lanes * attention_.depth);
    outputPanels_ = take(lanes * valueRows_);
    largest_ = take(lanes);
    sums_ = take(lanes);
    keys_ = {take((keys + kSkew) * attention_.depth), keys + kSkew};
    values_ = {take(keys * valueRows_), valueRows_};
    scores_ = take(keys * kPanel);
    decodedKeys_ = scratch;
  }

  void run() {
    for (int head = 0; head < task_.headCount; ++head) start(head);
    // Strips start at multiples of their size, so a query's result does not depend on the band around it.
    const int endKey = task_.endKey(firstQuery_ + queries_ - 1);
    for (int firstKey = task_.firstKey(firstQuery_), keys = 0; firstKey < endKey; firstKey += keys) {
      keys = std::min(kStripKeys - firstKey % kStripKeys, endKey - firstKey);
      packStrip(firstKey, keys);
      for (int head = 0; head < task_.headCount; ++head) {
        for (int query = 0; query < queries_; query += kPanel) addStrip(head, query, firstKey, keys);
      }
    }
    for (int head = 0; head < task_.headCount; ++head) {
      for (int query = 0; query < queries_; query += 4) {
        const int lane = head * lanesPerHead_ + query;
        writeOutputs(task_, task_.heads[head], firstQuery_ + query, std::min(4, queries_ - query),
                     outputPanels_ + (lane & -kPanel) * valueRows_ + lane % kPanel, sums_ + lane);
      }
    }
  }

 private:
  // Pads the columns of the packed keys, so that they do not all fall into the same few sets of the cache.
  static constexpr int kSkew = 4;

  static int stripKeys(const Attention& attention) {
    return static_cast<int>(roundUp(std::min(attention.keys, kStripKeys), 4));
  }

  void start(int index) {
    const AttentionTask::Head& head = task_.heads[index];
    const int depth = attention_.depth;
    const int firstLane = index * lanesPerHead_;
    float* const panels = queryPanels_ + firstLane * depth;
    for (int query = 0; query < lanesPerHead_; query += 4) {
      interleave(head.query.from(firstQuery_ + query, 0), queries_ - query, depth,
                 panels + (query & -kPanel) * depth + query % kPanel, kPanel);
      store(largest_ + firstLane + query, splat(head.sink));
      store(sums_ + firstLane + query, splat(head.sink == -INFINITY ? 0 : 1));
    }
    simd::transform(panels, panels, lanesPerHead_ * depth,
                    [scale = attention_.scale](F32x4 x) { return x * scale; });
    std::fill_n(outputPanels_ + firstLane * valueRows_, lanesPerHead_ * valueRows_, 0.0F);
  }

  void packStrip(int firstKey, int keys) {
    const int depth = attention_.depth;
    const int valueDepth = attention_.valueDepth;
    if (task_.key.type == DataType::Float32) {
      keys_.pack(task_.key.from(firstKey, 0), keys, depth);
    } else {
      for (int key = 0; key < keys; key += 4) {
        PLATEAU_PLAIN_LOOP
        for (int i = 0; i < std::min(4, keys - key); ++i)
          task_.key.decode(firstKey + key + i, depth, decodedKeys_ + i * depth);
        interleave({reinterpret_cast<std::byte*>(decodedKeys_), depth, 1, DataType::Float32, sizeof(float)},
                   keys - key, depth, keys_.data + key, keys_.stride);
      }
    }
    if (task_.value.type == DataType::Float32) {
      values_.pack(task_.value.from(firstKey, 0).transposed(), valueDepth, keys);
    } else {
      for (int key = 0; key < keys; ++key) {
        float* column = values_.data + key * valueRows_;
        if (valueDepth < valueRows_) store(column + valueRows_ - 4, F32x4{});
        task_.value.decode(firstKey + key, valueDepth, column);
      }
    }
  }

  // Adds the packed strip to the panel that starts at `query`, leaving out the keys that none of it sees.
  void addStrip(int index, int query, int stripStart, int keys) {
    const AttentionTask::Head& head = task_.heads[index];
    const int firstQuery = firstQuery_ + query;
    const int queries = std::min(kPanel, queries_ - query);
    const int first = std::max(task_.firstKey(firstQuery) - stripStart, 0);
    const int end = std::min(task_.endKey(firstQuery + queries - 1) - stripStart, keys);
    if (first >= end) return;
    // The product takes four keys at a time.
    const int skipped = first & ~3;
    const ScorePanel panel{scores_, firstQuery, queries, stripStart + skipped, end - skipped};
    const int lane = index * lanesPerHead_ + query;

    multiplyPanel({keys_.data + skipped, keys_.stride}, panel.keys, attention_.depth,
                  queryPanels_ + lane * attention_.depth, scores_, nullptr);
    if (attention_.softcap > 0) capScores(scores_, panel.keys * kPanel, attention_.softcap);
    for (int i = 0; i < attention_.maskCount; ++i) applyMask(attention_.masks[i], head.masks[i], panel);
    hideUnseenKeys(task_, panel);
    float kept[kPanel];
    weigh(scores_, panel.keys, largest_ + lane, sums_ + lane, kept);
    multiplyPanel({values_.data + skipped * valueRows_, valueRows_}, valueRows_, panel.keys, scores_,
                  outputPanels_ + lane * valueRows_, kept);
  }

  const AttentionTask& task_;
  const Attention& attention_;
  int firstQuery_;
  int queries_;
  int lanesPerHead_;
  int valueRows_;

  float* queryPanels_;
  float* outputPanels_;
  // For each lane: the largest score so far, and the sum of the weights relative to it.
  float* largest_;
  float* sums_;
  // One strip.
  PackedColumns keys_;
  PackedColumns values_;
  // One panel's scores for that strip.
  float* scores_;
  // Four keys on their way to being packed.
  float* decodedKeys_;
};

}  // namespace

int64_t bandScratchCount(const Attention& attention) { return Band::scratchCount(attention); }

void attendBand(const AttentionTask& task, int firstQuery, int queries, float* scratch) {
  Band(task, firstQuery, queries, scratch).run();
}

}  // namespace plateau::kernels
