#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/elementwise/elementwise.h"
#include "kernels/threads/tasks.h"

// Makes ElementLoops out of lambdas without captures.
namespace plateau::kernels {

// Goal::Speed lets the compiler vectorise and unroll a loop. Goal::Size keeps it as it is written.
enum class Goal : uint8_t { Size, Speed };

template <Goal kGoal, typename Body>
[[gnu::always_inline]] inline void forEachElement(int count, Body body) {
  if constexpr (kGoal == Goal::Speed) {
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (int i = 0; i < count; ++i) body(i);
  } else {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) body(i);
  }
}

// The result has the type that `apply` returns. `apply` may take the ElementStep as a second argument.
template <typename T, Goal kGoal = Goal::Size, typename Apply>
ElementLoop mapOne(Apply /*apply*/) {
  return [](const void* a, const void*, const void*, void* out, int count, const ElementStep& step) {
    const auto apply = [&](T x) {
      if constexpr (std::is_invocable_v<Apply, T>) {
        return Apply{}(x);
      } else {
        return Apply{}(x, step);
      }
    };
    forEachElement<kGoal>(count, [&](int i) {
      static_cast<decltype(apply({}))*>(out)[i] = apply(static_cast<const T*>(a)[i]);
    });
  };
}

template <typename A, typename B = A, Goal kGoal = Goal::Size, typename Apply>
ElementLoop mapTwo(Apply /*apply*/) {
  return [](const void* a, const void* b, const void*, void* out, int count, const ElementStep&) {
    forEachElement<kGoal>(count, [&](int i) {
      static_cast<std::invoke_result_t<Apply, A, B>*>(out)[i] =
          Apply{}(static_cast<const A*>(a)[i], static_cast<const B*>(b)[i]);
    });
  };
}

// Towards zero. What does not fit saturates, and NaN is 0.
template <typename Integer, typename Real>
[[gnu::always_inline]] inline Integer truncateTo(Real value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  if (value > static_cast<Real>(Limits::min())) return static_cast<Integer>(value);
  return std::isnan(value) ? 0 : Limits::min();
}

}  // namespace plateau::kernels
