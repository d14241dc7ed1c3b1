#include "kernels/classical_ml/vectors.h"

#include <Eigen/Core>
#include <algorithm>

#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

// Compares the rows of `many`, four at a time, with two others. Lane i of results[j] is for rows i and j.
template <Comparison kComparison>
[[gnu::always_inline]] inline void compareTile(const float* const* many, const float* const* few, int width,
                                               F32x4* results) {
  F32x4 sums[2][4] = {};
  const auto addTerms = [&](const auto& load) __attribute__((always_inline)) {
    const F32x4 others[] = {load(few[0]), load(few[1])};
    for (int i = 0; i < 4; ++i) {
      const F32x4 x = load(many[i]);
      for (int j = 0; j < 2; ++j) {
        sums[j][i] = kComparison == Comparison::Product
                         ? simd::multiplyAdd(x, others[j], sums[j][i])
                         : simd::multiplyAdd(x - others[j], x - others[j], sums[j][i]);
        simd::pin(sums[j][i]);
      }
    }
  };
  int at = 0;
  PLATEAU_PLAIN_LOOP
  for (; at + 4 <= width; at += 4) addTerms([&](const float* row) { return simd::load(row + at); });
  PLATEAU_PLAIN_LOOP
  for (; at < width; ++at) addTerms([&](const float* row) { return F32x4{row[at]}; });
  for (int j = 0; j < 2; ++j) {
    simd::transpose(sums[j][0], sums[j][1], sums[j][2], sums[j][3]);
    results[j] = (sums[j][0] + sums[j][1]) + (sums[j][2] + sums[j][3]);
  }
}

template <Comparison kComparison>
void compareAll(FloatRows a, FloatRows b, int width, float* results) {
  // Both comparisons are symmetric, so the side that has more rows takes the tile's longer side.
  const bool hasManyB = b.count >= a.count;
  const FloatRows many = hasManyB ? b : a;
  const FloatRows few = hasManyB ? a : b;
  const int manyStride = hasManyB ? 1 : b.count;
  const int fewStride = hasManyB ? b.count : 1;
  for (int i = 0; i < many.count; i += 4) {
    // A tile that overhangs repeats the last row.
    const int lanes = std::min(4, many.count - i);
    const float* manyRows[4];
    for (int lane = 0; lane < 4; ++lane)
      manyRows[lane] = many.first + (i + std::min(lane, lanes - 1)) * width;
    for (int j = 0; j < few.count; j += 2) {
      const int rows = std::min(2, few.count - j);
      const float* fewRows[] = {few.first + j * width, few.first + (j + rows - 1) * width};
      F32x4 tile[2];
      compareTile<kComparison>(manyRows, fewRows, width, tile);
      float* to = results + i * manyStride + j * fewStride;
      if (lanes == 4 && manyStride == 1) {
        simd::store(to, tile[0]);
        simd::store(to + (rows - 1) * fewStride, tile[1]);
        continue;
      }
      PLATEAU_PLAIN_LOOP
      for (int row = 0; row < rows; ++row, to += fewStride) {
        PLATEAU_PLAIN_LOOP
        for (int lane = 0; lane < lanes; ++lane) to[lane * manyStride] = tile[row][lane];
      }
    }
  }
}

}  // namespace

void compareRows(Comparison comparison, FloatRows a, FloatRows b, int width, float* results) {
  if (comparison == Comparison::Product) return compareAll<Comparison::Product>(a, b, width, results);
  compareAll<Comparison::SquaredDistance>(a, b, width, results);
}

[[gnu::flatten]] double wideDot(const float* values, std::span<const float> weights) {
  const auto terms = [&]<int kWidth>(size_t first) -> Eigen::Array<double, kWidth, 1> {
    using Floats = Eigen::Array<float, kWidth, 1>;
    return Floats::Map(values + first).template cast<double>() *
           Floats::Map(weights.data() + first).template cast<double>();
  };
  // Eight sums at a time need not wait for each other.
  Eigen::Array<double, 8, 1> sums = Eigen::Array<double, 8, 1>::Zero();
  size_t i = 0;
  PLATEAU_PLAIN_LOOP
  for (; i + 8 <= weights.size(); i += 8) sums += terms.operator()<8>(i);
  double sum = sums.sum();
  PLATEAU_PLAIN_LOOP
  for (; i < weights.size(); ++i) sum += terms.operator()<1>(i)[0];
  return sum;
}

}  // namespace plateau::kernels
