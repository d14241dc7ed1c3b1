// Attention for one query, as in decoding: the keys and values are read once, where they lie.
#include "kernels/attention/attention_head.h"
#include "kernels/normalization/softmax.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Four rows at once, each of whose columns are neighbours. `columns` is a multiple of 4.
F32x4 dotRows(const MatrixView& matrix, const float* vector, int columns) {
  F32x4 sums[4] = {};
  for (int column = 0; column < columns; column += 4) {
    const F32x4 part = simd::load(vector + column);
    for (int row = 0; row < 4; ++row) {
      sums[row] = simd::multiplyAdd(simd::load(matrix.at(row, 0) + column), part, sums[row]);
    }
  }
  simd::transpose(sums[0], sums[1], sums[2], sums[3]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// 4 * kVectors rows at once, which are neighbours.
template <int kVectors>
void weighColumns(const MatrixView& matrix, const float* vector, int columns, float* result) {
  F32x4 sums[kVectors] = {};
  const float* column = matrix.at(0, 0);
  PLATEAU_PLAIN_LOOP
  for (const float* end = vector + columns; vector != end; ++vector, column += matrix.columnStride) {
    const F32x4 weight = simd::splat(*vector);
    for (int i = 0; i < kVectors; ++i)
      sums[i] = simd::multiplyAdd(simd::load(column + 4 * i), weight, sums[i]);
  }
  for (int i = 0; i < kVectors; ++i) simd::store(result + 4 * i, sums[i]);
}

// result = matrix x vector.
[[gnu::noinline]] void multiply(const MatrixView& matrix, int rows, int columns, const float* vector,
                                float* result) {
  int row = 0;
  if (matrix.rowStride == 1) {
    for (; rows - row >= 32; row += 32) weighColumns<8>(matrix.from(row, 0), vector, columns, result + row);
    for (; rows - row >= 4; row += 4) weighColumns<1>(matrix.from(row, 0), vector, columns, result + row);
  } else if (matrix.columnStride == 1 && columns % 4 == 0) {
    for (; rows - row >= 4; row += 4)
      simd::store(result + row, dotRows(matrix.from(row, 0), vector, columns));
    // The last rows are a dot product of one row, four times over.
    for (; row < rows; ++row) result[row] = dotRows({matrix.from(row, 0).data, 0, 1}, vector, columns)[0];
  }
  for (; row < rows; ++row) {
    float sum = 0;
    PLATEAU_PLAIN_LOOP
    for (int column = 0; column < columns; ++column) sum += *matrix.at(row, column) * vector[column];
    result[row] = sum;
  }
}

void applyMask(const ScoreMask& mask, const MatrixView& values, int query, int first, int end,
               float* scores) {
  PLATEAU_PLAIN_LOOP
  for (int key = first; key < end; ++key) {
    if (mask.kind == ScoreMask::Kind::Add) {
      scores[key] += *values.at(query, key);
    } else if ((*values.at<uint8_t>(query, key) != 0) == (mask.kind == ScoreMask::Kind::FillIfTrue)) {
      scores[key] = mask.fill;
    }
  }
}

}  // namespace

int64_t queryScratchCount(const Attention& attention) { return int64_t{attention.depth} + attention.keys; }

void attendOneQuery(const AttentionHead& head, int query, float* scores, float* scratch) {
  const Attention& attention = head.attention;
  float* scaledQuery = scratch;
  float* row = scratch + attention.depth;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < attention.depth; ++i) scaledQuery[i] = *head.query.at(query, i) * attention.scale;

  const int first = head.firstKey(query);
  const int end = head.endKey(query);
  // Before the masks, the keys that the query does not see have scores too.
  const bool scoresAll = scores != nullptr && attention.scoreStage < ScoreStage::Masked;
  const int firstScored = scoresAll ? 0 : first;
  const int scored = scoresAll ? attention.keys : end - first;
  const auto report = [&](ScoreStage stage, float factor, float unseen) {
    if (scores == nullptr || stage != attention.scoreStage) return;
    PLATEAU_PLAIN_LOOP
    for (int key = 0; key < attention.keys; ++key) {
      scores[key] = key >= firstScored && key < firstScored + scored ? row[key] * factor : unseen;
    }
  };

  multiply(head.key.from(firstScored, 0), scored, attention.depth, scaledQuery, row + firstScored);
  report(ScoreStage::Scaled, 1, 0);
  if (attention.softcap > 0) capScores(row + firstScored, scored, attention.softcap);
  report(ScoreStage::Capped, 1, 0);
  for (int i = 0; i < attention.maskCount; ++i)
    applyMask(attention.masks[i], head.masks[i], query, first, end, row);
  report(ScoreStage::Masked, 1, -INFINITY);

  const float largest = std::max(largestOf(row + first, end - first), head.sink);
  const float sum =
      exponentiate(row + first, row + first, end - first, largest) + std::exp(head.sink - largest);
  float* output = head.output.at(query, 0);
  if (attention.keys == 0 || (attention.zeroesUndefinedRows && std::isnan(sum))) {
    std::fill_n(output, attention.valueDepth, 0.0F);
    std::fill(row + first, row + end, 0.0F);
    return report(ScoreStage::Probabilities, 1, 0);
  }
  const float factor = 1 / sum;
  report(ScoreStage::Probabilities, factor, 0);
  multiply(head.value.from(first, 0).transposed(), attention.valueDepth, end - first, row + first, output);
  simd::transform(output, output, attention.valueDepth, [=](F32x4 x) { return x * factor; });
}

}  // namespace plateau::kernels
