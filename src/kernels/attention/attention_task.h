#pragma once

#include <algorithm>

#include "kernels/attention/attention.h"
#include "kernels/movement/encoded_rows.h"

// Attention has two kernels: one for a single query, and one for a band of many. This is what they share.
namespace plateau::kernels {

// It has no default values, since setting those of a task's unused heads shows in the time of short
// sequences.
struct MatrixView {
  std::byte* data;
  int rowStride;
  int columnStride;
  DataType type;
  int elementBytes;

  template <typename T = float>
  T* at(int row, int column) const {
    return reinterpret_cast<T*>(data) + row * rowStride + column * columnStride;
  }
  MatrixView from(int row, int column) const {
    MatrixView part = *this;
    part.data += static_cast<ptrdiff_t>(row * rowStride + column * columnStride) * elementBytes;
    return part;
  }
  MatrixView transposed() const { return {data, columnStride, rowStride, type, elementBytes}; }
  void decode(int row, int columns, float* to) const {
    decodeRow(type, from(row, 0).data, columnStride, columns, to);
  }
};

// Some heads of one sample that have the same keys and values, which are then read once for them all.
struct AttentionTask {
  static constexpr int kMostHeads = 4;

  struct Head {
    MatrixView query;
    MatrixView output;
    MatrixView masks[Attention::kMostMasks];
    float sink;
    // This head's part of Attention::scores, or null.
    float* scores;
  };

  // `firstHead` counts the indices of Attention::batch.
  AttentionTask(const Attention& attention, int firstHead, int headCount);

  // A query sees the keys from firstKey up to but not including endKey. Neither falls as `query` rises.
  int firstKey(int query) const { return withinKeys(positionOf(query) - attention.keysBefore); }
  int endKey(int query) const { return withinKeys(positionOf(query) + attention.keysAfter + 1); }
  // Whether a query's output is to be zero, given the sum of its weights.
  bool isZeroed(const Head& head, int query, float sum) const;

  const Attention& attention;
  MatrixView key;
  MatrixView value;
  KeySpan span;
  int headCount;
  Head heads[kMostHeads];

 private:
  int64_t positionOf(int query) const { return int64_t{span.firstQuery} + query; }
  int withinKeys(int64_t position) const {
    return static_cast<int>(std::clamp<int64_t>(position, 0, span.keys));
  }
};

// Both kernels work on the calling thread. Their scratch is counted in floats.
int64_t queryScratchCount(const Attention& attention);
void attendOneQuery(const AttentionTask& task, int query, float* scratch);

// The most queries in a band, for a task with so many heads.
constexpr int bandQueries(int headCount) { return headCount > 2 ? 64 : 256 / headCount; }
int64_t bandScratchCount(const Attention& attention);
void attendBand(const AttentionTask& task, int firstQuery, int queries, float* scratch);

void capScores(float* scores, int count, float softcap);

}  // namespace plateau::kernels
