#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/attention/attention.h"

// What the two forms of the attention kernel share.
namespace plateau::kernels {

struct MatrixView {
  std::byte* data = nullptr;
  int rowStride = 0;
  int columnStride = 0;

  template <typename T = float>
  T* at(int row, int column) const {
    return reinterpret_cast<T*>(data) + row * rowStride + column * columnStride;
  }
  MatrixView from(int row, int column) const {
    return {reinterpret_cast<std::byte*>(at(row, column)), rowStride, columnStride};
  }
  MatrixView transposed() const { return {data, columnStride, rowStride}; }
};

// One index of Attention::batch.
struct AttentionHead {
  AttentionHead(const Attention& attention, int index);

  // A query sees the keys from firstKey up to but not including endKey. Neither falls as `query` rises.
  int endKey(int query) const {
    if (!attention.isCausal) return span.keys;
    return static_cast<int>(std::clamp<int64_t>(int64_t{span.firstQuery} + query + 1, 0, span.keys));
  }
  int firstKey(int query) const {
    return attention.window > 0 ? std::max(0, endKey(query) - attention.window) : 0;
  }

  const Attention& attention;
  MatrixView query;
  MatrixView key;
  MatrixView value;
  MatrixView output;
  MatrixView masks[Attention::kMostMasks];
  KeySpan span;
  float sink = -INFINITY;
};

// Both work on the calling thread, in scratch of the size that goes with them.
int64_t queryScratchCount(const Attention& attention);
// `scores` is that query's row of Attention::scores, or null.
void attendOneQuery(const AttentionHead& head, int query, float* scores, float* scratch);

inline constexpr int kQueryBlock = 128;
int64_t blockScratchCount(const Attention& attention);
// For at most kQueryBlock queries.
void attendQueryBlock(const AttentionHead& head, int firstQuery, int queries, float* scratch);

void capScores(float* scores, int count, float softcap);

}  // namespace plateau::kernels
