#include "kernels/reduction/reduce_floats.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernels/normalization/softmax.h"
#include "kernels/reduction/lines.h"

namespace plateau::kernels {
namespace {

using enum Reduction;

// Eigen is given arrays of a fixed size. It would add up a longer array from its first aligned element, and
// the rounding would depend on the address.
template <int kWidth>
using Lanes = Eigen::Array<float, kWidth, 1>;

template <Reduction kReduction>
struct Fold {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr float kStart = kReduction == Max    ? -kInfinity
                                  : kReduction == Min  ? kInfinity
                                  : kReduction == Prod ? 1
                                                       : 0;

  template <int kWidth>
  [[gnu::always_inline]] static Lanes<kWidth> term(const float* from) {
    const Eigen::Map<const Lanes<kWidth>> x(from);
    if constexpr (kReduction == SumSquare) return x.square();
    if constexpr (kReduction == L1) return x.abs();
    return x;
  }

  template <int kWidth>
  [[gnu::always_inline]] static Lanes<kWidth> join(const Lanes<kWidth>& a, const Lanes<kWidth>& b) {
    if constexpr (kReduction == Max) return a.template max<Eigen::PropagateNaN>(b);
    if constexpr (kReduction == Min) return a.template min<Eigen::PropagateNaN>(b);
    if constexpr (kReduction == Prod) return a * b;
    return a + b;
  }

  // Joins `count` runs of kWidth elements, `stride` apart, into `total`.
  template <int kWidth>
  [[gnu::noinline, gnu::flatten]] static void runs(const float* from, int count, int stride, float* total) {
    Lanes<kWidth> partial = Lanes<kWidth>::Constant(kStart);
    PLATEAU_PLAIN_LOOP
    for (int run = 0; run < count; ++run) partial = join<kWidth>(partial, term<kWidth>(from + run * stride));
    Eigen::Map<Lanes<kWidth>> result(total);
    result = join<kWidth>(result, partial);
  }

  // Reduces each of `rows` rows that follow one another, without a call for each.
  [[gnu::flatten]] static void shortRows(const float* from, int rows, int length, float* to) {
    PLATEAU_PLAIN_LOOP
    for (int row = 0; row < rows; ++row, from += length) {
      Lanes<4> four = Lanes<4>::Constant(kStart);
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i + 4 <= length; i += 4) four = join<4>(four, term<4>(from + i));
      const Lanes<2> two = join<2>(four.head<2>(), four.tail<2>());
      Lanes<1> one = join<1>(two.head<1>(), two.tail<1>());
      PLATEAU_PLAIN_LOOP
      for (int i = length & ~3; i < length; ++i) one = join<1>(one, term<1>(from + i));
      to[row] = one[0];
    }
  }
};

using RunLoop = void (*)(const float* from, int count, int stride, float* total);

struct FloatFold {
  float start;
  RunLoop sixteen;
  RunLoop four;
  RunLoop one;
  // These combine partial results. Unlike the loops above they do not square their terms or take their
  // magnitudes.
  RunLoop fourResults;
  RunLoop oneResult;
  void (*shortRows)(const float* from, int rows, int length, float* to);
};

template <Reduction kTerms, Reduction kResults = kTerms>
constexpr FloatFold kFold{
    Fold<kTerms>::kStart,           Fold<kTerms>::template runs<16>,  Fold<kTerms>::template runs<4>,
    Fold<kTerms>::template runs<1>, Fold<kResults>::template runs<4>, Fold<kResults>::template runs<1>,
    Fold<kTerms>::shortRows};

const FloatFold& floatFold(Reduction reduction) {
  switch (reduction) {
    case SumSquare:
    case L2:
      return kFold<SumSquare, Sum>;
    case L1:
      return kFold<L1, Sum>;
    case Prod:
      return kFold<Prod>;
    case Max:
      return kFold<Max>;
    case Min:
      return kFold<Min>;
    default:
      return kFold<Sum>;
  }
}

// Partial results over this many runs keep long sums accurate, and a strip's rows in the cache.
constexpr int kRunsAtOnce = 64;

float foldRow(const FloatFold& fold, const float* from, int length) {
  float total = fold.start;
  const int runs = length / 16;
  if (runs > 0) {
    float sixteen[16];
    float four[4];
    std::ranges::fill(sixteen, fold.start);
    std::ranges::fill(four, fold.start);
    for (int run = 0; run < runs; run += kRunsAtOnce) {
      fold.sixteen(from + run * 16, std::min(kRunsAtOnce, runs - run), 16, sixteen);
    }
    fold.fourResults(sixteen, 4, 4, four);
    fold.oneResult(four, 4, 1, &total);
  }
  if (length % 16 != 0) fold.one(from + runs * 16, length % 16, 1, &total);
  return total;
}

void foldColumns(const FloatFold& fold, const float* from, float* to, int columns, AxisSplit split) {
  forEachElement<Goal::Size>(columns, [&](int column) { to[column] = fold.start; });
  // Long rows are far apart, and the processor reads ahead in only a few at once.
  const int most = split.inner >= 256 ? kRunsAtOnce / 4 : kRunsAtOnce;
  for (int left = split.length; left > 0; left -= most) {
    const int rows = std::min(most, left);
    const float* row = from + (split.length - left) * split.inner;
    int column = 0;
    for (; columns - column >= 16; column += 16) fold.sixteen(row + column, rows, split.inner, to + column);
    for (; columns - column >= 4; column += 4) fold.four(row + column, rows, split.inner, to + column);
    for (; column < columns; ++column) fold.one(row + column, rows, split.inner, to + column);
  }
}

// Turns sums into the reductions that are a function of a sum.
void finishSums(Reduction reduction, float* sums, int count, int length) {
  Eigen::Map<Eigen::ArrayXf> results(sums, count);
  if (reduction == Mean) results /= static_cast<float>(std::max(length, 1));
  if (reduction != L2 && reduction != LogSum) return;
  forEachElement<Goal::Size>(count, [&](int i) {
    sums[i] = reduction == L2 ? std::sqrt(sums[i]) : static_cast<float>(std::log(double{sums[i]}));
  });
}

float logSumExpOfRow(const float* row, int length) {
  const float largest = foldRow(floatFold(Max), row, length);
  if (!std::isfinite(largest)) return largest;
  constexpr int kStrip = 256;
  float terms[kStrip];
  double sum = 0;
  for (int left = length; left > 0; left -= kStrip)
    sum += exponentiate(row + length - left, terms, std::min(kStrip, left), largest);
  return static_cast<float>(std::log(sum) + largest);
}

void logSumExpOfColumns(const float* from, float* to, int columns, AxisSplit split) {
  foldColumns(floatFold(Max), from, to, columns, split);
  for (int column = 0; column < columns; column += 4) {
    const int lanes = std::min(4, columns - column);
    const simd::F32x4 largest = simd::loadFirst(to + column, lanes);
    double sums[4] = {};
    for (int left = split.length; left > 0; left -= kRunsAtOnce) {
      const float* row = from + (split.length - left) * split.inner + column;
      simd::F32x4 partial{};
      PLATEAU_PLAIN_LOOP
      for (int i = std::min(kRunsAtOnce, left); i > 0; --i, row += split.inner)
        partial +=
            simd::expNoOverflow((lanes == 4 ? simd::load(row) : simd::loadFirst(row, lanes)) - largest);
      for (int lane = 0; lane < 4; ++lane) sums[lane] += partial[lane];
    }
    forEachElement<Goal::Size>(lanes, [&](int lane) {
      float& result = to[column + lane];
      if (std::isfinite(result)) result = static_cast<float>(std::log(sums[lane]) + result);
    });
  }
}

}  // namespace

void reduceFloats(Reduction reduction, const float* input, float* output, AxisSplit split) {
  constexpr int kLongestShortRow = 128;
  constexpr int kRowsAtOnce = 256;
  if (reduction == LogSumExp) {
    return forEachStrip(split, [&](int from, int to, int columns) {
      if (split.inner > 1) return logSumExpOfColumns(input + from, output + to, columns, split);
      output[to] = logSumExpOfRow(input + from, split.length);
    });
  }
  const FloatFold& fold = floatFold(reduction);
  if (split.inner == 1 && split.length <= kLongestShortRow) {
    return parallelItems((split.outer - 1) / kRowsAtOnce + 1, kRowsAtOnce * split.length, [&](int item, int) {
      const int first = item * kRowsAtOnce;
      const int rows = std::min(kRowsAtOnce, split.outer - first);
      fold.shortRows(input + first * split.length, rows, split.length, output + first);
      finishSums(reduction, output + first, rows, split.length);
    });
  }
  forEachStrip(split, [&](int from, int offset, int columns) {
    float* to = output + offset;
    if (split.inner == 1) {
      *to = foldRow(fold, input + from, split.length);
    } else {
      foldColumns(fold, input + from, to, columns, split);
    }
    finishSums(reduction, to, columns, split.length);
  });
}

}  // namespace plateau::kernels
