#pragma once

#include <array>

#include "kernels/simd/vector_math.h"

// A function such as exp is one long chain of operations that wait for each other, and a processor looks too
// few instructions ahead to overlap many of them. These take several vectors through each operation in turn.
namespace plateau::simd {

template <size_t kCount>
using Vectors = std::array<F32x4, kCount>;

// vectors[i] = operation(i), in this order.
template <size_t kCount, typename Operation>
[[gnu::always_inline]] inline void setEach(Vectors<kCount>& vectors, Operation operation) {
#pragma unroll
  for (size_t i = 0; i < kCount; ++i) pin(vectors[i] = operation(i));
}

// The coefficients go up by degree.
template <float kConstant, float kLinear, float... kRest, size_t kCount>
[[gnu::always_inline]] inline Vectors<kCount> polynomialOfEach(const Vectors<kCount>& x) {
  Vectors<kCount> sums;
  if constexpr (sizeof...(kRest) == 0) {
    sums.fill(constant<kLinear>());
  } else {
    sums = polynomialOfEach<kLinear, kRest...>(x);
  }
  const F32x4 term = constant<kConstant>();
  setEach(sums, [&](size_t i) { return multiplyAdd(sums[i], x[i], term); });
  return sums;
}

// As expNoOverflow, but its relative error may grow to that of x's last bit. That is enough where x is a
// difference of rounded scores.
template <size_t kCount>
[[gnu::always_inline]] inline void exponentiateEach(Vectors<kCount>& x) {
  const F32x4 lowest = constant<-87.3F>();
  setEach(x, [&](size_t i) { return max(x[i], lowest); });
  const F32x4 rounder = constant<0x1.8p23F + 126>();
  const F32x4 log2OfE = constant<1.44269504F>();
  Vectors<kCount> shifted;
  setEach(shifted, [&](size_t i) { return multiplyAdd(x[i], log2OfE, rounder); });
  setEach(x, [&](size_t i) { return multiplyAdd(x[i], log2OfE, rounder - shifted[i]); });
  const auto rest =
      polynomialOfEach<2.0F, 1.38629428F, 0.480447021F, 0.111010014F, 0.0193325521F, 0.00266668135F>(x);
  setEach(x, [&](size_t i) {
    return rest[i] * reinterpret_cast<F32x4>(reinterpret_cast<U32x4>(shifted[i]) << 23);
  });
}

// As `transform`, for a function that changes kCount vectors in place.
template <size_t kCount, typename Function>
[[gnu::always_inline]] inline void transformSideBySide(const float* from, float* to, int count,
                                                       Function function) {
  constexpr int kElements = 4 * kCount;
  float tail[kElements];
  for (; count > 0; count -= kElements, from += kElements, to += kElements) {
    float* target = to;
    if (count < kElements) {
      for (int i = 0; i < kElements; i += 4)
        store(tail + i, i < count ? loadFirst(from + i, count - i) : F32x4{});
      from = target = tail;
    }
    pin(from);
    pin(target);
    Vectors<kCount> values;
    setEach(values, [&](size_t i) { return load(from + 4 * i); });
    function(values);
    for (size_t i = 0; i < kCount; ++i) store(target + 4 * i, values[i]);
    if (count < kElements) {
      for (int i = 0; i < count; i += 4) storeFirst(to + i, load(tail + i), count - i);
    }
  }
}

}  // namespace plateau::simd
