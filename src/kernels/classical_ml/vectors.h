#pragma once

#include <cstdint>
#include <span>

// Sums over rows of features and a model's vectors, on the calling thread.
namespace plateau::kernels {

// Rows that follow one another.
struct FloatRows {
  const float* first;
  int count;
};

enum class Comparison : uint8_t { Product, SquaredDistance };

// Compares every row of `a` with every row of `b`, which all have `width` elements. The results are
// [a.count, b.count]. Neither side is packed, so one vector takes no more room or time than its share.
void compareRows(Comparison comparison, FloatRows a, FloatRows b, int width, float* results);

// In float64, for terms that cancel.
double wideDot(const float* values, std::span<const float> weights);

}  // namespace plateau::kernels
