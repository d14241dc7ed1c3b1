#pragma once

#include "kernels/reduction/axis_split.h"

// Everywhere here `to` may be `from`, unless a function says otherwise.
namespace plateau::kernels {

// Rows that repeat: row r of the tensor goes with row r % count of these. Null stands for none.
struct RepeatedRows {
  const void* data = nullptr;
  int count = 1;
};

// For each row: x = from + skip + bias, and to = (x - mean(x)) / sqrt(variance(x) + epsilon) * scale + shift.
struct LayerNorm {
  int rows = 0;
  int width = 0;
  float epsilon = 0;
  // If not, the mean counts as zero, which makes this an RMS norm.
  bool isCentered = true;
  const void* from = nullptr;
  void* to = nullptr;
  RepeatedRows skip;
  RepeatedRows bias;
  RepeatedRows scale;
  RepeatedRows shift;
  // Further results, each of which may be null: x, and two numbers for each row.
  void* sums = nullptr;
  float* means = nullptr;
  float* inverseDeviations = nullptr;
};

// T, float or double, is the type of the untyped pointers.
template <typename T>
void layerNorm(const LayerNorm& norm);

// to = a + b, on the calling thread.
template <typename T>
void addRows(const T* a, const T* b, T* to, int count);

// One for each line, in the order [outer, inner].
struct LineMoments {
  float* means = nullptr;
  float* variances = nullptr;
};
void measureLines(const float* from, const AxisSplit& split, const LineMoments& moments);

// to = (from - mean) * factor + shift, with one of each for every line.
void rescaleLines(const float* from, float* to, const AxisSplit& split, const float* means,
                  const float* factors, const float* shifts);

// Divides each row by its L1 or L2 norm. A row of zeros stays so.
template <typename T>
void lpNormalize(const T* from, T* to, int rows, int width, int order);

struct LocalResponse {
  int before = 0;  // The channels on either side of each one that its window holds.
  int after = 0;
  float bias = 0;
  float factor = 0;
  float exponent = 0;
};
// to = from / (bias + factor * sum of the window's squares) ^ exponent. Not in place.
void localResponseNorm(const float* from, float* to, int pixels, int channels, const LocalResponse& response);

}  // namespace plateau::kernels
