#pragma once

#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/tensor.h"

namespace plateau::kernels {

// A matrix for each index of Attention::batch. The strides are those of the batch axes, then of the rows
// and of the columns. Any of them may be zero.
struct Matrices {
  DataType type = DataType::Float32;
  std::byte* data = nullptr;
  Strides strides;

  Matrices() = default;
  Matrices(const Tensor& tensor) : type(tensor.type), data(tensor.data), strides(tensor.strides) {}
};

// Changes the scores. It has a row for each query and a column for each key.
struct ScoreMask {
  enum class Kind : uint8_t {
    Add,          // Floats, which are added to the scores.
    FillIfFalse,  // Bools, which say where the score becomes `fill`.
    FillIfTrue,
  };

  Kind kind = Kind::Add;
  float fill = 0;
  Matrices values;
};

// Where one sample's queries stand among its keys.
struct KeySpan {
  // The keys from here on are padding. Neither they nor their masks are read.
  int keys = 0;
  // The position of the first query, counted from the first key. It may be negative.
  int firstQuery = 0;
  // The masks' column for the first key: not 0 where a cache has dropped its oldest keys.
  int firstColumn = 0;
};

// The point in the computation at which Attention::scores is filled in.
enum class ScoreStage : uint8_t { Scaled, Capped, Masked, Probabilities };

// The queries whose output is zero although their softmax is NaN.
enum class ZeroedQueries : uint8_t {
  None,
  WithoutKeys,  // Those from which every key is hidden.
  All,          // Also those with a score that is NaN or infinite.
};

// output = softmax(masks(cap(query x key^T * scale))) x value, without ever holding all of the scores.
struct Attention {
  static constexpr int kMostMasks = 3;
  static constexpr int kUnlimited = INT_MAX;

  // The first axis counts samples and the last one heads.
  Shape batch;
  // This many neighbouring heads share one head of the key and the value.
  int group = 1;
  int queries = 0;
  int keys = 0;
  int depth = 0;
  int valueDepth = 0;
  // The key and the value may have any form of kernels/movement/encoded_rows.h. So may a lone query.
  Matrices query;   // queries x depth
  Matrices key;     // keys x depth
  Matrices value;   // keys x valueDepth
  Matrices output;  // queries x valueDepth, with a column stride of 1

  float scale = 1;
  // If positive, a score s becomes softcap * tanh(s / softcap).
  float softcap = 0;
  int maskCount = 0;
  ScoreMask masks[kMostMasks];
  // One for each sample. If null, `span` serves them all.
  const KeySpan* spans = nullptr;
  KeySpan span;
  // How many keys a query sees on each side of its own position. Causal attention sees none after it.
  int keysBefore = kUnlimited;
  int keysAfter = kUnlimited;
  // For each head, the score of one more key, whose value is zero. May be null.
  const float* sinks = nullptr;
  ZeroedQueries zeroed = ZeroedQueries::WithoutKeys;

  // If not null, it gets every score: batch x queries x keys, contiguous.
  float* scores = nullptr;
  ScoreStage scoreStage = ScoreStage::Scaled;
  // What the stage Masked gives for a key outside the query's span or window.
  float unseenScore = -INFINITY;
};

// In floats, for all threads. It depends only on queries, keys and the two depths, and grows with each.
int64_t attentionScratchCount(const Attention& attention);
void attend(const Attention& attention, float* scratch);

}  // namespace plateau::kernels
