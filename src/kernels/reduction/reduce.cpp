#include "kernels/reduction/reduce.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernels/elementwise/element_loop.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using enum Reduction;

constexpr int kTaskElements = 32768;

// Calls body(from, to, columns) on pieces that each hold whole lines along the axis, where `from` and
// `to` are offsets into the array and into one that lacks the axis.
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

// Arrays of a fixed size: over one of any size, Eigen's order of additions depends on the address.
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
};

using RunLoop = void (*)(const float* from, int count, int stride, float* total);

struct FloatFold {
  float start;
  RunLoop sixteen;
  RunLoop four;
  RunLoop one;
  // Joins results, which must not be squared again.
  RunLoop fourResults;
  RunLoop oneResult;
};

template <Reduction kTerms, Reduction kResults = kTerms>
constexpr FloatFold kFold{
    Fold<kTerms>::kStart,           Fold<kTerms>::template runs<16>,  Fold<kTerms>::template runs<4>,
    Fold<kTerms>::template runs<1>, Fold<kResults>::template runs<4>, Fold<kResults>::template runs<1>};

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

void reduceFloats(Reduction reduction, const float* input, float* output, AxisSplit split) {
  const FloatFold& fold = floatFold(reduction);
  forEachStrip(split, [&](int from, int offset, int columns) {
    float* to = output + offset;
    if (split.inner == 1) {
      *to = foldRow(fold, input + from, split.length);
    } else {
      foldColumns(fold, input + from, to, columns, split);
    }
    if (reduction != Mean && reduction != L2 && reduction != LogSum) return;
    forEachElement<Goal::Size>(columns, [&](int i) {
      if (reduction == Mean) to[i] /= static_cast<float>(std::max(split.length, 1));
      if (reduction == L2) to[i] = std::sqrt(to[i]);
      if (reduction == LogSum) to[i] = static_cast<float>(std::log(double{to[i]}));
    });
  });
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
  forEachLine(split, [&](int line, int result) {
    withType(type, [&]<typename T>(T) {
      // The last among equals is the first from the other end.
      const int start = last ? split.length - 1 : 0;
      const int stride = last ? -split.inner : split.inner;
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
  });
}

void accumulate(Accumulation accumulation, DataType type, const void* from, void* to, AxisSplit split) {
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
