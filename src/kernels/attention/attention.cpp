#include "kernels/attention/attention.h"

#include "kernels/attention/attention_head.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// With fewer, packing the keys and values costs more than it saves.
constexpr int kLeastBlockedQueries = 5;

// Rounded up to whole cache lines, so that no two threads share one.
int64_t scratchPerThread(const Attention& attention) {
  const bool isBlocked = attention.queries >= kLeastBlockedQueries;
  return roundUp(std::max(queryScratchCount(attention), isBlocked ? blockScratchCount(attention) : 0), 16);
}

[[gnu::noinline]] MatrixView select(const Matrices& matrices, const Shape& position, int elementBytes) {
  const int rank = position.rank();
  int64_t offset = 0;
  PLATEAU_PLAIN_LOOP
  for (int axis = 0; axis < rank; ++axis) offset += position[axis] * matrices.strides[axis];
  return {matrices.data + offset * elementBytes, static_cast<int>(matrices.strides[rank]),
          static_cast<int>(matrices.strides[rank + 1])};
}

}  // namespace

AttentionHead::AttentionHead(const Attention& attention, int index) : attention(attention) {
  Shape position = attention.batch;
  for (int axis = position.rank() - 1; axis >= 0; --axis) {
    const auto size = static_cast<int>(position[axis]);
    position[axis] = index % size;
    index /= size;
  }
  span = attention.spans != nullptr ? attention.spans[position[0]] : attention.span;
  if (attention.sinks != nullptr) sink = attention.sinks[position.back()];
  query = select(attention.query, position, sizeof(float));
  output = select(attention.output, position, sizeof(float));
  for (int i = 0; i < attention.maskCount; ++i) {
    const ScoreMask& mask = attention.masks[i];
    masks[i] = select(mask.values, position, mask.kind == ScoreMask::Kind::Add ? sizeof(float) : 1);
  }
  if (attention.group > 1) position.back() /= attention.group;
  key = select(attention.key, position, sizeof(float));
  value = select(attention.value, position, sizeof(float));
}

void capScores(float* scores, int count, float softcap) {
  simd::transform(scores, scores, count, [=](simd::F32x4 x) { return softcap * simd::tanh(x / softcap); });
}

int64_t attentionScratchCount(const Attention& attention) {
  return scratchPerThread(attention) * threadCount();
}

void attend(const Attention& attention, float* scratch) {
  const int queries = attention.queries;
  if (queries == 0 || (attention.valueDepth == 0 && (attention.scores == nullptr || attention.keys == 0)))
    return;
  const int64_t stride = scratchPerThread(attention);
  const bool isBlocked = queries >= kLeastBlockedQueries && attention.scores == nullptr;
  const int tasksPerHead = isBlocked ? (queries - 1) / kQueryBlock + 1 : queries;
  parallelFor(static_cast<int>(attention.batch.count()) * tasksPerHead, [&](int task, int thread) {
    const AttentionHead head(attention, task / tasksPerHead);
    const int part = task % tasksPerHead;
    if (isBlocked) {
      const int first = part * kQueryBlock;
      attendQueryBlock(head, first, std::min(kQueryBlock, queries - first), scratch + thread * stride);
    } else {
      float* scores = attention.scores != nullptr ? attention.scores + task * attention.keys : nullptr;
      attendOneQuery(head, part, scores, scratch + thread * stride);
    }
  });
}

}  // namespace plateau::kernels
