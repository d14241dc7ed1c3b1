#include "kernels/normalization/normalization.h"

#include <cmath>

#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// The sum of term(x) over a row, where `term` takes both vectors and numbers. Short runs are summed in
// floats and the runs in doubles, so the error does not grow with the length.
template <typename Term>
[[gnu::always_inline]] inline double sumOver(const float* row, int count, Term term) {
  constexpr int kRun = 1024;
  double total = 0;
  while (count >= 8) {
    const int run = std::min(kRun, count & ~7);
    simd::F32x4 even{};
    simd::F32x4 odd{};
    for (const float* end = row + run; row != end; row += 8) {
      even += term(simd::load(row));
      odd += term(simd::load(row + 4));
    }
    total += simd::sumLanes(even + odd);
    count -= run;
  }
  PLATEAU_PLAIN_LOOP
  for (; count > 0; --count) total += term(*row++);
  return total;
}

template <typename Term>
[[gnu::always_inline]] inline double sumOver(const double* row, int count, Term term) {
  double total = 0;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) total += term(row[i]);
  return total;
}

template <typename T>
[[gnu::noinline]] T meanOf(const T* row, int count) {
  return static_cast<T>(sumOver(row, count, [](auto x) { return x; }) / count);
}

template <typename T>
[[gnu::noinline]] double squaredDistance(const T* row, int count, T center) {
  return sumOver(row, count, [center](auto x) { return (x - center) * (x - center); });
}

template <typename T>
[[gnu::noinline]] void rescale(const T* from, T* to, int count, T mean, T factor, T shift) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] = (from[i] - mean) * factor + shift;
}

template <typename T>
void normalizeRow(const LayerNorm& norm, int row) {
  const int width = norm.width;
  const auto rowOf = [&](const RepeatedRows& rows) {
    return rows.data == nullptr ? nullptr : static_cast<const T*>(rows.data) + row % rows.count * width;
  };
  const T* x = static_cast<const T*>(norm.from) + row * width;
  T* to = static_cast<T*>(norm.to) + row * width;
  T* sum = norm.sums != nullptr ? static_cast<T*>(norm.sums) + row * width : to;
  for (const T* addend : {rowOf(norm.skip), rowOf(norm.bias)}) {
    if (addend == nullptr) continue;
    addRows(x, addend, sum, width);
    x = sum;
  }

  const T mean = norm.isCentered ? meanOf(x, width) : 0;
  const auto factor = static_cast<T>(1 / std::sqrt(squaredDistance(x, width, mean) / width + norm.epsilon));
  if (norm.means != nullptr) norm.means[row] = static_cast<float>(mean);
  if (norm.inverseDeviations != nullptr) norm.inverseDeviations[row] = static_cast<float>(factor);

  const T* scale = rowOf(norm.scale);
  const T* shift = rowOf(norm.shift);
  if (scale == nullptr) {
    rescale<T>(x, to, width, mean, factor, 0);
  } else {
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < width; ++i) to[i] = (x[i] - mean) * factor * scale[i];
  }
  if (shift != nullptr) addRows(to, shift, to, width);
}

// Lines that lie side by side are measured this many at a time: two cache lines of each row.
constexpr int kLinesAtOnce = 32;

// results[line] = the mean of (x - centers[line]), squared or not.
template <bool kSquared>
void averageLines(const float* from, const AxisSplit& split, int lines, const float* centers,
                  float* results) {
  constexpr int kRun = 64;
  double totals[kLinesAtOnce] = {};
  for (int left = split.length; left > 0; left -= kRun) {
    float sums[kLinesAtOnce] = {};
    for (int i = split.length - left, end = i + std::min(kRun, left); i < end; ++i) {
      const float* row = from + i * split.inner;
      PLATEAU_VECTOR_LOOP
      for (int line = 0; line < lines; ++line) {
        sums[line] += kSquared ? (row[line] - centers[line]) * (row[line] - centers[line]) : row[line];
      }
    }
    PLATEAU_PLAIN_LOOP
    for (int line = 0; line < lines; ++line) totals[line] += sums[line];
  }
  PLATEAU_PLAIN_LOOP
  for (int line = 0; line < lines; ++line) results[line] = static_cast<float>(totals[line] / split.length);
}

}  // namespace

template <typename T>
[[gnu::noinline]] void addRows(const T* a, const T* b, T* to, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] = a[i] + b[i];
}
template void addRows(const float*, const float*, float*, int);

template <typename T>
void layerNorm(const LayerNorm& norm) {
  parallelItems(norm.rows, norm.width, [&](int row, int /*thread*/) { normalizeRow<T>(norm, row); });
}
template void layerNorm<float>(const LayerNorm&);
template void layerNorm<double>(const LayerNorm&);

void measureLines(const float* from, const AxisSplit& split, const LineMoments& moments) {
  forEachLineGroup(split, kLinesAtOnce, [&](int outer, int first, int lines) {
    const float* start = from + outer * split.length * split.inner + first;
    float* means = moments.means + outer * split.inner + first;
    float* variances = moments.variances + outer * split.inner + first;
    if (split.inner == 1) {
      *means = meanOf(start, split.length);
      *variances = static_cast<float>(squaredDistance(start, split.length, *means) / split.length);
    } else {
      averageLines<false>(start, split, lines, nullptr, means);
      averageLines<true>(start, split, lines, means, variances);
    }
  });
}

void rescaleLines(const float* from, float* to, const AxisSplit& split, const float* means,
                  const float* factors, const float* shifts) {
  const bool linesAreRows = split.inner == 1;
  const int width = linesAreRows ? split.length : split.inner;
  parallelItems(linesAreRows ? split.outer : split.outer * split.length, width, [&](int row, int /*thread*/) {
    const float* x = from + row * width;
    float* y = to + row * width;
    if (linesAreRows) return rescale(x, y, width, means[row], factors[row], shifts[row]);
    const int line = row / split.length * width;
    const float* mean = means + line;
    const float* factor = factors + line;
    const float* shift = shifts + line;
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < width; ++i) y[i] = (x[i] - mean[i]) * factor[i] + shift[i];
  });
}

template <typename T>
void lpNormalize(const T* from, T* to, int rows, int width, int order) {
  parallelItems(rows, width, [&](int row, int /*thread*/) {
    const T* x = from + row * width;
    const double norm = order == 2 ? std::sqrt(squaredDistance<T>(x, width, 0))
                                   : sumOver(x, width, [](auto v) { return __builtin_elementwise_abs(v); });
    const auto divisor = static_cast<T>(norm == 0 ? 1 : norm);
    T* y = to + row * width;
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < width; ++i) y[i] = x[i] / divisor;
  });
}
template void lpNormalize(const float*, float*, int, int, int);
template void lpNormalize(const double*, double*, int, int, int);

void localResponseNorm(const float* from, float* to, int pixels, int channels,
                       const LocalResponse& response) {
  const int before = std::min(response.before, channels - 1);
  const int after = std::min(response.after, channels - 1);
  parallelItems(pixels, channels, [&](int pixel, int /*thread*/) {
    const float* x = from + pixel * channels;
    float* y = to + pixel * channels;
    std::fill_n(y, channels, 0.0F);
    for (int offset = -before; offset <= after; ++offset) {
      const int end = channels - std::max(offset, 0);
      PLATEAU_VECTOR_LOOP
      for (int i = std::max(-offset, 0); i < end; ++i) y[i] += x[i + offset] * x[i + offset];
    }
    const float bias = response.bias;
    const float factor = response.factor;
    // Nearly every model has this exponent, for which two roots are far faster than pow.
    if (response.exponent == 0.75F) {
      PLATEAU_VECTOR_LOOP
      for (int i = 0; i < channels; ++i) {
        const float root = std::sqrt(bias + factor * y[i]);
        y[i] = x[i] / (root * std::sqrt(root));
      }
    } else {
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < channels; ++i) y[i] = x[i] / std::pow(bias + factor * y[i], response.exponent);
    }
  });
}

}  // namespace plateau::kernels
