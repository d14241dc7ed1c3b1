#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/elementwise/elementwise.h"
#include "kernels/simd/integer_simd.h"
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
    forEachElement<kGoal>(count, [&](int i) {
      if constexpr (std::is_invocable_v<Apply, T>) {
        static_cast<std::invoke_result_t<Apply, T>*>(out)[i] = Apply{}(static_cast<const T*>(a)[i]);
      } else {
        static_cast<std::invoke_result_t<Apply, T, const ElementStep&>*>(out)[i] =
            Apply{}(static_cast<const T*>(a)[i], step);
      }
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

// For a function of one or two 32-bit operands that gives bytes. `apply` takes vectors, and gives lanes from
// 0 to 255. A function of one operand may take the step's parameters second.
template <typename Vector, typename Apply>
ElementLoop mapToBytes(Apply /*apply*/) {
  return [](const void* first, const void* second, const void*, void* result, int count,
            const ElementStep& step) {
    using T = std::remove_cvref_t<decltype(Vector{}[0])>;
    const auto* a = static_cast<const T*>(first);
    const auto* b = static_cast<const T*>(second);
    auto* out = static_cast<uint8_t*>(result);
    const Activation parameters = step.parameters;
    const auto apply = [&](const auto& load) -> simd::I32x4 {
      if constexpr (std::is_invocable_v<Apply, Vector>) {
        return Apply{}(load(a));
      } else if constexpr (std::is_invocable_v<Apply, Vector, Vector>) {
        return Apply{}(load(a), load(b));
      } else {
        return Apply{}(load(a), parameters);
      }
    };
    int i = 0;
    const auto four = [&](int skip) {
      return apply([&](const T* from) { return simd::load<Vector>(from + i + skip); });
    };
    PLATEAU_PLAIN_LOOP
    for (; count - i >= 16; i += 16)
      simd::store(out + i, simd::narrowToBytes(four(0), four(4), four(8), four(12)));
    PLATEAU_PLAIN_LOOP
    for (; i < count; ++i)
      out[i] = static_cast<uint8_t>(apply([&](const T* from) { return Vector{from[i]}; })[0]);
  };
}

// The lanes of a comparison, as 0 or 1.
[[gnu::always_inline]] inline simd::I32x4 asFlags(simd::I32x4 mask) { return -mask; }

// Towards zero. What does not fit saturates, and NaN is 0.
template <typename Integer, typename Real>
[[gnu::always_inline]] inline Integer truncateTo(Real value) {
  using Limits = std::numeric_limits<Integer>;
#ifdef __wasm_nontrapping_fptoint__
  if constexpr (std::is_same_v<Integer, int32_t>) return __builtin_wasm_trunc_saturate_s_i32_f64(value);
  if constexpr (std::is_same_v<Integer, int64_t>) return __builtin_wasm_trunc_saturate_s_i64_f64(value);
#endif
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  if (value > static_cast<Real>(Limits::min())) return static_cast<Integer>(value);
  return std::isnan(value) ? 0 : Limits::min();
}

}  // namespace plateau::kernels
