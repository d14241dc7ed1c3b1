// Attention for one query, as in decoding: the keys and values are read once, where they lie.
#include "kernels/attention/attention_task.h"
#include "kernels/attention/row_products.h"
#include "kernels/normalization/softmax.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// dotRows writes a little past the last key.
constexpr int kSpareScores = 4;

struct KeyRange {
  int first;
  int end;

  int count() const { return end - first; }
};

void applyMask(const ScoreMask& mask, const MatrixView& values, int query, KeyRange keys, float* scores) {
  PLATEAU_PLAIN_LOOP
  for (int key = keys.first; key < keys.end; ++key) {
    if (mask.kind == ScoreMask::Kind::Add) {
      scores[key] += *values.at(query, key);
    } else if ((*values.at<uint8_t>(query, key) != 0) == (mask.kind == ScoreMask::Kind::FillIfTrue)) {
      scores[key] = mask.fill;
    }
  }
}

// Turns one head's scores into weights. Returns the factor that makes them sum to 1, or 0 for a zero output.
float weigh(const AttentionTask& task, const AttentionTask::Head& head, int query, KeyRange scored,
            KeyRange seen, float* row) {
  const Attention& attention = task.attention;
  const auto report = [&](ScoreStage stage, float factor, float unseen) {
    if (head.scores == nullptr || stage != attention.scoreStage) return;
    float* scores = head.scores + query * attention.keys;
    PLATEAU_PLAIN_LOOP
    for (int key = 0; key < attention.keys; ++key)
      scores[key] = key >= scored.first && key < scored.end && factor != 0 ? row[key] * factor : unseen;
  };
  report(ScoreStage::Scaled, 1, 0);
  if (attention.softcap > 0) capScores(row + scored.first, scored.count(), attention.softcap);
  report(ScoreStage::Capped, 1, 0);
  for (int i = 0; i < attention.maskCount; ++i)
    applyMask(attention.masks[i], head.masks[i], query, seen, row);
  report(ScoreStage::Masked, 1, attention.unseenScore);

  float* const first = row + seen.first;
  const float largest = std::max(largestOf(first, seen.count()), head.sink);
  // Where every key is masked, the weights must be zero and not NaN.
  const float shift = largest == -INFINITY ? 0 : largest;
  const float sum = exponentiate(first, first, seen.count(), shift) + std::exp(head.sink - shift);
  const float factor = task.isZeroed(head, query, sum) ? 0 : 1 / sum;
  report(ScoreStage::Probabilities, factor, 0);
  return factor;
}

int64_t widestRow(const Attention& attention) { return std::max(attention.depth, attention.valueDepth); }

}  // namespace

int64_t queryScratchCount(const Attention& attention) {
  return AttentionTask::kMostHeads * (widestRow(attention) + attention.keys + kSpareScores) +
         rowProductScratchCount(widestRow(attention));
}

void attendOneQuery(const AttentionTask& task, int query, float* scratch) {
  const Attention& attention = task.attention;
  const int heads = task.headCount;
  // The queries, and later the outputs.
  const HeadVectors vectors{scratch, static_cast<int>(widestRow(attention))};
  const HeadVectors scores{vectors[heads], attention.keys + kSpareScores};
  float* const productScratch = scores[heads];
  const auto multiply = [](const float* from, float factor, int count, float* to) {
    simd::transform(from, to, count, [=](simd::F32x4 x) { return x * factor; });
  };

  const KeyRange seen{task.firstKey(query), task.endKey(query)};
  // Before the masks, the keys that the query does not see have scores too.
  const bool scoresAll = attention.scores != nullptr && attention.scoreStage < ScoreStage::Masked;
  const KeyRange scored = scoresAll ? KeyRange{0, attention.keys} : seen;
  for (int head = 0; head < heads; ++head) {
    const MatrixView& queries = task.heads[head].query;
    const bool isPlain = queries.type == DataType::Float32 && queries.columnStride == 1;
    if (!isPlain) queries.decode(query, attention.depth, vectors[head]);
    multiply(isPlain ? queries.at(query, 0) : vectors[head], attention.scale, attention.depth, vectors[head]);
  }
  dotRows(task.key.from(scored.first, 0), scored.count(), attention.depth, heads, vectors,
          scores.from(scored.first), task.value.from(scored.first, 0), attention.valueDepth, productScratch);

  float factors[AttentionTask::kMostHeads];
  PLATEAU_PLAIN_LOOP
  for (int head = 0; head < heads; ++head)
    factors[head] = weigh(task, task.heads[head], query, scored, seen, scores[head]);

  sumRows(task.value.from(seen.first, 0), seen.count(), attention.valueDepth, heads, scores.from(seen.first),
          vectors, productScratch);
  for (int head = 0; head < heads; ++head) {
    float* output = task.heads[head].output.at(query, 0);
    if (factors[head] == 0) {
      std::fill_n(output, attention.valueDepth, 0.0F);
    } else {
      multiply(vectors[head], factors[head], attention.valueDepth, output);
    }
  }
}

}  // namespace plateau::kernels
