#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor.h"

namespace plateau::kernels {

// A matrix for each index of Attention::batch. The strides are those of the batch axes, then of the rows
// and of the columns. Any of them may be zero.
struct Matrices {
  std::byte* data = nullptr;
  Strides strides;

  Matrices() = default;
  Matrices(const Tensor& tensor) : data(tensor.data), strides(tensor.strides) {}
};

// Changes the scores, with a row for each query and a column for each key.
struct ScoreMask {
  enum class Kind : uint8_t {
    Add,          // Floats.
    FillIfFalse,  // Bytes, which say where the score becomes `fill`.
    FillIfTrue,
  };

  Kind kind = Kind::Add;
  float fill = 0;
  Matrices values;
};

// The keys that one sample's queries may see.
struct KeySpan {
  int keys = 0;
  // The position of the first query among the keys.
  int firstQuery = 0;
};

// How far the scores that Attention::scores receives have come.
enum class ScoreStage : uint8_t { Scaled, Capped, Masked, Probabilities };

// output = softmax(masks(cap(query x key^T * scale))) x value, without ever holding all of the scores.
struct Attention {
  static constexpr int kMostMasks = 3;

  // The first axis counts samples and the last one heads.
  Shape batch;
  // This many neighbouring heads share one head of the key and the value.
  int group = 1;
  int queries = 0;
  int keys = 0;
  int depth = 0;
  int valueDepth = 0;
  Matrices query;   // queries x depth
  Matrices key;     // keys x depth
  Matrices value;   // keys x valueDepth
  Matrices output;  // queries x valueDepth, with a column stride of 1

  float scale = 1;
  // If positive, a score s becomes softcap * tanh(s / softcap).
  float softcap = 0;
  int maskCount = 0;
  ScoreMask masks[kMostMasks];
  // One for each sample. If null, `span` serves them all. Keys outside are never read, nor are their masks.
  const KeySpan* spans = nullptr;
  KeySpan span;
  // A query sees no key after its own position, and if `window` is positive only that many.
  bool isCausal = false;
  int window = 0;
  // For each head, the score of one more key, whose value is zero. May be null.
  const float* sinks = nullptr;
  // A softmax is NaN if every key is masked or a score is NaN. This makes such a row's output zero.
  bool zeroesUndefinedRows = false;

  // If not null, it gets every score: batch x queries x keys, contiguous.
  float* scores = nullptr;
  ScoreStage scoreStage = ScoreStage::Scaled;
};

// In floats, for all threads. It depends only on the sizes.
int64_t attentionScratchCount(const Attention& attention);
void attend(const Attention& attention, float* scratch);

}  // namespace plateau::kernels
