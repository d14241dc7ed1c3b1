#include "kernels/reduction/reduce.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernels/elementwise/element_loop.h"
#include "kernels/normalization/softmax.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using enum Reduction;

constexpr int kTaskElements = 32768;

// Calls body(from, to, columns) for strips of `columns` neighbouring lines. `from` is the strip's offset in
// the input, and `to` its offset in a result that has one element for each line.
template <typename Body>
void forEachStrip(AxisSplit split, const Body& body) {
  // A multiple of the widest vector loop, so that no column's result depends on the number of threads.
  const int width = threadCount() > 1 && split.outer < 8 ? 32 : 1024;
  const int stripsAcross = (split.inner - 1) / width + 1;
  const int strips = split.outer * stripsAcross;
  const int perTask = std::max(1, kTaskElements / (std::max(split.length, 1) * std::min(split.inner, width)));
  parallelFor((strips - 1) / perTask + 1, [&](int task, int /*thread*/) {
    const int first = task * perTask;
    int outer = first / stripsAcross;
    int column = first % stripsAcross * width;
    for (int left = std::min(perTask, strips - first); left > 0; --left) {
      const int columns = std::min(width, split.inner - column);
      body(outer * split.length * split.inner + column, outer * split.inner + column, columns);
      column += columns;
      if (column == split.inner) {
        column = 0;
        ++outer;
      }
    }
  });
}

template <typename Body>
void forEachLine(AxisSplit split, const Body& body) {
  forEachStrip(split, [&](int from, int to, int columns) {
    forEachElement<Goal::Size>(columns, [&](int column) { body(from + column, to + column); });
  });
}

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
  for (int left = split.length; left > 0; left -= kRunsAtOnce) {
    const int rows = std::min(kRunsAtOnce, left);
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

void reduceFloats(Reduction reduction, const float* input, float* output, AxisSplit split) {
  constexpr int kLongestShortRow = 64;
  constexpr int kRowsAtOnce = 256;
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

// Four neighbouring lines at once, one in each lane. `step` leads from one element of a line to the next.
simd::I32x4 stepsToExtremes(const float* first, int length, int step, bool largest) {
  const simd::F32x4 sign = simd::splat(largest ? 1 : -1);
  simd::F32x4 best = simd::load(first) * sign;
  simd::I32x4 steps{};
  PLATEAU_PLAIN_LOOP
  for (int i = 1; i < length; ++i) {
    const simd::F32x4 x = simd::load(first + i * step) * sign;
    steps = x > best ? simd::I32x4{i, i, i, i} : steps;
    best = simd::max(best, x);
  }
  return steps;
}

// Running sums of neighbouring lines, a row of them at a time.
void sumRows(const float* from, float* to, int columns, int length, int step) {
  using Row = Eigen::Map<Eigen::ArrayXf>;
  using ConstRow = Eigen::Map<const Eigen::ArrayXf>;
  if (to != from) std::copy_n(from, columns, to);
  for (int i = 1; i < length; ++i)
    Row(to + i * step, columns) = ConstRow(to + (i - 1) * step, columns) + ConstRow(from + i * step, columns);
}

// Integers are added and multiplied without a sign, so that they wrap.
template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
T fromReal(double value) {
  if constexpr (std::is_integral_v<T>) return truncateTo<T>(value);
  return static_cast<T>(value);
}

template <typename T>
T extremeOf(const T* from, AxisSplit split, bool largest) {
  using Limits = std::numeric_limits<T>;
  T best = Limits::has_infinity ? (largest ? -Limits::infinity() : Limits::infinity())
                                : (largest ? Limits::min() : Limits::max());
  forEachElement<Goal::Size>(split.length, [&](int i) {
    const T x = from[i * split.inner];
    if ((largest ? x > best : x < best) || (Limits::has_quiet_NaN && std::isnan(x))) best = x;
  });
  return best;
}

template <typename T>
T reduceLine(Reduction reduction, const T* from, AxisSplit split, double p) {
  double shift = 0;
  if (reduction == Max || reduction == Min || reduction == LogSumExp) {
    const T extreme = extremeOf(from, split, reduction != Min);
    shift = static_cast<double>(extreme);
    if (reduction != LogSumExp || !std::isfinite(shift)) return extreme;
  }
  Total<T> total = reduction == Prod ? 1 : 0;
  double realTotal = 0;
  forEachElement<Goal::Size>(split.length, [&](int i) {
    const T element = from[i * split.inner];
    const auto x = static_cast<Total<T>>(element);
    const auto real = static_cast<double>(element);
    if (reduction == Prod) {
      total *= x;
    } else if (reduction == L2) {
      realTotal += real * real;
    } else if (reduction == LogSumExp) {
      realTotal += std::exp(real - shift);
    } else if (reduction == Lp) {
      realTotal += std::pow(std::fabs(real), p);
    } else {
      total += reduction == SumSquare ? x * x : reduction == L1 && element < 0 ? -x : x;
    }
  });
  const auto result = static_cast<T>(total);
  switch (reduction) {
    case Mean:
      return result / static_cast<T>(std::max(split.length, 1));
    case LogSum:
      return fromReal<T>(std::log(static_cast<double>(result)));
    case L2:
      return fromReal<T>(std::sqrt(realTotal));
    case LogSumExp:
      return fromReal<T>(std::log(realTotal) + shift);
    case Lp:
      return fromReal<T>(std::pow(realTotal, 1 / p));
    default:
      return result;
  }
}

// Calls `body` with a value of the type, if that is bool or an integer of less than 64 bits.
template <typename Body>
bool withNarrowType(DataType type, const Body& body) {
  const auto visit = [&](DataType candidate, auto value) {
    if (type == candidate) body(value);
    return type == candidate;
  };
  using enum DataType;
  return visit(Bool, uint8_t{}) || visit(Int8, int8_t{}) || visit(UInt8, uint8_t{}) ||
         visit(Int16, int16_t{}) || visit(UInt16, uint16_t{}) || visit(Int32, int32_t{}) ||
         visit(UInt32, uint32_t{});
}

// Calls `body` with a value of the type.
template <typename Body>
void withType(DataType type, const Body& body) {
  if (type == DataType::Float32) return body(float{});
  if (type == DataType::Float64) return body(double{});
  type == DataType::Int64 ? body(int64_t{}) : body(uint64_t{});
}

}  // namespace

void reduce(Reduction reduction, DataType type, const void* from, void* to, AxisSplit split, double p) {
  if (type == DataType::Float32 && reduction < LogSumExp) {
    return reduceFloats(reduction, static_cast<const float*>(from), static_cast<float*>(to), split);
  }
  forEachLine(split, [&](int line, int result) {
    if (type == DataType::Float32 && reduction == LogSumExp && split.inner == 1) {
      static_cast<float*>(to)[result] = logSumExpOfRow(static_cast<const float*>(from) + line, split.length);
      return;
    }
    const auto storeExtreme = [&]<typename T>(T) {
      const T extreme = extremeOf(static_cast<const T*>(from) + line, split, reduction == Max);
      static_cast<T*>(to)[result] = type == DataType::Bool && extreme != 0 ? 1 : extreme;
    };
    if (withNarrowType(type, storeExtreme)) return;
    withType(type, [&]<typename T>(T) {
      static_cast<T*>(to)[result] = reduceLine(reduction, static_cast<const T*>(from) + line, split, p);
    });
  });
}

void findExtremes(DataType type, const void* from, int64_t* to, AxisSplit split, bool largest, bool last) {
  // The last among equals is the first from the other end.
  const int start = last ? split.length - 1 : 0;
  const int stride = last ? -split.inner : split.inner;
  const auto searchLine = [&](int line, int result) {
    withType(type, [&]<typename T>(T) {
      const T* first = static_cast<const T*>(from) + line + start * split.inner;
      T best = *first;
      int steps = 0;
      forEachElement<Goal::Size>(split.length, [&](int i) {
        const T x = first[i * stride];
        if (largest ? x > best : x < best) [[unlikely]] {
          best = x;
          steps = i;
        }
      });
      to[result] = last ? start - steps : steps;
    });
  };
  forEachStrip(split, [&](int line, int result, int columns) {
    const int inVectors = type == DataType::Float32 ? columns & ~3 : 0;
    for (int column = 0; column < inVectors; column += 4) {
      const float* first = static_cast<const float*>(from) + line + column + start * split.inner;
      const simd::I32x4 steps = stepsToExtremes(first, split.length, stride, largest);
      for (int lane = 0; lane < 4; ++lane)
        to[result + column + lane] = last ? start - steps[lane] : steps[lane];
    }
    PLATEAU_PLAIN_LOOP
    for (int column = inVectors; column < columns; ++column) searchLine(line + column, result + column);
  });
}

void accumulate(Accumulation accumulation, DataType type, const void* from, void* to, AxisSplit split) {
  if (type == DataType::Float32 && split.inner >= 4 && !accumulation.multiplies && !accumulation.exclusive) {
    const int start = accumulation.reverse ? (split.length - 1) * split.inner : 0;
    return forEachStrip(split, [&](int line, int /*result*/, int columns) {
      sumRows(static_cast<const float*>(from) + line + start, static_cast<float*>(to) + line + start, columns,
              split.length, accumulation.reverse ? -split.inner : split.inner);
    });
  }
  forEachLine(split, [&](int line, int /*result*/) {
    withType(type, [&]<typename Element>(Element) {
      using T = std::conditional_t<std::is_integral_v<Element>, uint64_t, Element>;
      T total = accumulation.multiplies ? 1 : 0;
      forEachElement<Goal::Size>(split.length, [&](int i) {
        const int at = line + (accumulation.reverse ? split.length - 1 - i : i) * split.inner;
        const T before = total;
        const T x = static_cast<const T*>(from)[at];
        total = accumulation.multiplies ? total * x : total + x;
        static_cast<T*>(to)[at] = accumulation.exclusive ? before : total;
      });
    });
  });
}

}  // namespace plateau::kernels
