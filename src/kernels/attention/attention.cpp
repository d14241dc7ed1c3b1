// Divides attention into tasks, and picks the kernel for them.
#include "kernels/attention/attention.h"

#include "kernels/attention/attention_task.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// With fewer, packing the keys and values costs more than it saves.
constexpr int kLeastBandQueries = 5;

// Rounded up to whole cache lines, so that no two threads share one.
int64_t scratchPerThread(const Attention& attention) {
  const bool hasBands = attention.queries >= kLeastBandQueries;
  return roundUp(std::max(queryScratchCount(attention), hasBands ? bandScratchCount(attention) : 0), 16);
}

[[gnu::noinline]] MatrixView select(const Matrices& matrices, const Shape& position) {
  const int rank = position.rank();
  const int elementBytes =
      matrices.type == DataType::Float32 ? int{sizeof(float)} : elementSize(matrices.type);
  int64_t offset = 0;
  PLATEAU_PLAIN_LOOP
  for (int axis = 0; axis < rank; ++axis) offset += position[axis] * matrices.strides[axis];
  return {matrices.data + offset * elementBytes, static_cast<int>(matrices.strides[rank]),
          static_cast<int>(matrices.strides[rank + 1]), matrices.type, elementBytes};
}

// How many neighbouring heads have the same keys and values: a group, or all where those are broadcast.
int headsSharingKeys(const Attention& attention) {
  const int last = attention.batch.rank() - 1;
  const bool isBroadcast = last > 0 && attention.key.strides[last] == 0 && attention.value.strides[last] == 0;
  return isBroadcast ? static_cast<int>(attention.batch[last]) : attention.group;
}

bool hides(const ScoreMask& mask, const MatrixView& values, int query, int key) {
  if (mask.kind == ScoreMask::Kind::Add) return *values.at(query, key) == -INFINITY;
  const bool fills = (*values.at<uint8_t>(query, key) != 0) == (mask.kind == ScoreMask::Kind::FillIfTrue);
  return fills && mask.fill == -INFINITY;
}

int divideUp(int count, int size) { return (count - 1) / size + 1; }

}  // namespace

AttentionTask::AttentionTask(const Attention& attention, int firstHead, int headCount)
    : attention(attention), headCount(headCount) {
  Shape position = attention.batch;
  PLATEAU_PLAIN_LOOP
  for (int axis = position.rank() - 1, rest = firstHead; axis >= 0; --axis) {
    const auto size = static_cast<int>(position[axis]);
    position[axis] = rest % size;
    rest /= size;
  }
  span = attention.spans != nullptr ? attention.spans[position[0]] : attention.span;
  PLATEAU_PLAIN_LOOP
  for (int index = 0; index < headCount; ++index) {
    if (index > 0) ++position.back();
    Head& head = heads[index];
    head.query = select(attention.query, position);
    head.output = select(attention.output, position);
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < attention.maskCount; ++i)
      head.masks[i] = select(attention.masks[i].values, position).from(0, span.firstColumn);
    head.sink = attention.sinks != nullptr ? attention.sinks[position.back()] : -INFINITY;
    head.scores = attention.scores != nullptr
                      ? attention.scores + (firstHead + index) * attention.queries * attention.keys
                      : nullptr;
  }
  if (attention.group > 1) position.back() /= attention.group;
  key = select(attention.key, position);
  value = select(attention.value, position);
}

bool AttentionTask::isZeroed(const Head& head, int query, float sum) const {
  if (sum > 0) return false;
  // A product over no keys at all is zero, whatever the softmax would be.
  if (attention.keys == 0 || attention.zeroed == ZeroedQueries::All) return true;
  if (attention.zeroed == ZeroedQueries::None) return false;
  if (sum == 0) return true;
  // A score is NaN, which does not count if the masks hide every key.
  for (int column = firstKey(query); column < endKey(query); ++column) {
    bool isHidden = false;
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < attention.maskCount; ++i)
      isHidden |= hides(attention.masks[i], head.masks[i], query, column);
    if (!isHidden) return false;
  }
  return true;
}

void capScores(float* scores, int count, float softcap) {
  simd::transform(scores, scores, count, [=](simd::F32x4 x) { return softcap * simd::tanh(x / softcap); });
}

int64_t attentionScratchCount(const Attention& attention) {
  return scratchPerThread(attention) * threadCount();
}

void attend(const Attention& attention, float* scratch) {
  const int queries = attention.queries;
  const auto heads = static_cast<int>(attention.batch.count());
  const bool hasScores = attention.scores != nullptr && attention.keys > 0;
  if (heads == 0 || queries == 0 || (attention.valueDepth == 0 && !hasScores)) return;
  const bool hasBands = queries >= kLeastBandQueries && attention.scores == nullptr;
  // The tallest bands pack the keys least often, but with few of them some threads would be left waiting.
  const bool hasFewBands = threadCount() > 1 && int64_t{heads} * queries < 8 * bandQueries(1) * threadCount();
  const auto queriesPerTask = [&](int headCount) {
    return hasBands ? bandQueries(std::max(headCount, hasFewBands ? 2 : 1)) : 1;
  };

  // Heads share a task as far as that leaves work for every thread. A head's result is the same either way.
  const int sharing = headsSharingKeys(attention);
  int headsPerTask = divideUp(sharing, divideUp(sharing, AttentionTask::kMostHeads));
  const auto tasksOfHeads = [&] { return heads / sharing * divideUp(sharing, headsPerTask); };
  const auto parts = [&] { return divideUp(queries, queriesPerTask(headsPerTask)); };
  while (headsPerTask > 1 && tasksOfHeads() * parts() < 2 * threadCount() - 1) --headsPerTask;

  const int64_t stride = scratchPerThread(attention);
  const int partCount = parts();
  const int tasksPerShare = divideUp(sharing, headsPerTask);
  parallelFor(tasksOfHeads() * partCount, [&](int index, int thread) {
    const int share = index / partCount / tasksPerShare;
    const int firstHead = index / partCount % tasksPerShare * headsPerTask;
    const AttentionTask task(attention, share * sharing + firstHead,
                             std::min(headsPerTask, sharing - firstHead));
    const int size = queriesPerTask(headsPerTask);
    const int first = index % partCount * size;
    if (hasBands) {
      attendBand(task, first, std::min(size, queries - first), scratch + thread * stride);
    } else {
      attendOneQuery(task, first, scratch + thread * stride);
    }
  });
}

}  // namespace plateau::kernels
