#pragma once

#include "kernels/attention/attention_task.h"

// The two products of attention for one query of a few heads. They read each row of a cache once, where it
// lies and in the form that it has. A head's result does not depend on how many others there are.
namespace plateau::kernels {

// One vector for each of up to AttentionTask::kMostHeads heads.
struct HeadVectors {
  float* data;
  int stride;

  float* operator[](int head) const { return data + head * stride; }
  HeadVectors from(int element) const { return {data + element, stride}; }
};

// In floats, where no matrix has more than `columns`.
constexpr int64_t rowProductScratchCount(int64_t columns) {
  return (AttentionTask::kMostHeads + 1) * columns;
}

// dots[head][row] = the dot product of vectors[head] and that row. It may write three elements further.
// `next` has as many rows, and may be brought into the cache meanwhile.
void dotRows(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors vectors,
             HeadVectors dots, const MatrixView& next, int nextColumns, float* scratch);

// sums[head] = the sum of the rows, each times weights[head][row]. The weights, which are at most 1, are
// lost.
void sumRows(const MatrixView& matrix, int rows, int columns, int heads, HeadVectors weights,
             HeadVectors sums, float* scratch);

}  // namespace plateau::kernels
