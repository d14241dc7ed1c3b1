// Reductions a line at a time, for all but the common ones of float32.
#include "kernels/reduction/reduce.h"

#include <algorithm>
#include <cmath>

#include "kernels/reduction/lines.h"
#include "kernels/reduction/reduce_floats.h"

namespace plateau::kernels {
namespace {

using enum Reduction;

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
  if constexpr (std::is_integral_v<T>) {
    // Flipping every bit reverses the order.
    const T flip = largest ? 0 : ~T{0};
    T best = Limits::min();
    const auto take = [&](T x) { best = std::max<T>(best, x ^ flip); };
    if (std::is_same_v<T, int32_t> && split.inner == 1) {
      PLATEAU_VECTOR_LOOP
      for (int i = 0; i < split.length; ++i) take(from[i]);
    } else {
      forEachElement<Goal::Size>(split.length, [&](int i) { take(from[i * split.inner]); });
    }
    return best ^ flip;
  }
  T best = largest ? -Limits::infinity() : Limits::infinity();
  forEachElement<Goal::Size>(split.length, [&](int i) {
    const T x = from[i * split.inner];
    if ((largest ? x > best : x < best) || std::isnan(x)) best = x;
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
  int done = 0;
  if (sizeof(T) == 8 && (reduction == Sum || reduction == Mean)) {
    // Four terms at a time need not wait for each other.
    const auto term = [&](int i) { return static_cast<Total<T>>(from[(done + i) * split.inner]); };
    PLATEAU_PLAIN_LOOP
    for (; split.length - done >= 4; done += 4) total += (term(0) + term(1)) + (term(2) + term(3));
  }
  forEachElement<Goal::Size>(split.length - done, [&](int i) {
    const T element = from[(done + i) * split.inner];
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

int64_t sumOf(const int32_t* from, AxisSplit split) {
  int64_t total = 0;
  if (split.inner == 1) {
    PLATEAU_VECTOR_LOOP
    for (int i = 0; i < split.length; ++i) total += from[i];
  } else {
    forEachElement<Goal::Size>(split.length, [&](int i) { total += from[i * split.inner]; });
  }
  return total;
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

}  // namespace

void reduce(Reduction reduction, DataType type, const void* from, void* to, AxisSplit split, double p) {
  if (type == DataType::Float32 && reduction != Lp) {
    return reduceFloats(reduction, static_cast<const float*>(from), static_cast<float*>(to), split);
  }
  forEachLine(split, [&](int line, int result) {
    if (type == DataType::Int32 && (reduction == Sum || reduction == Mean)) {
      const int64_t total = sumOf(static_cast<const int32_t*>(from) + line, split);
      static_cast<int32_t*>(to)[result] =
          static_cast<int32_t>(reduction == Sum ? total : total / std::max(split.length, 1));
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

}  // namespace plateau::kernels
