#pragma once

#include <cstdint>

#include "kernels/quantization/quantize.h"
#include "ops/framework/operator.h"

// What the operators between real numbers and their codes share.
namespace plateau {

inline constexpr TypeSet kRealTypes{DataType::Float32, DataType::Float16, DataType::BFloat16};

// How scales and zero points spread over a tensor: one for all, one for each position on an axis, or one for
// each block of positions.
class Granularity {
 public:
  Granularity(int64_t axis, int64_t blockSize);
  explicit Granularity(const Attributes& attributes);

  static bool isPerTensor(const Shape& scales) { return scales.rank() <= 1 && scales.count() == 1; }

  // Checks that the parameters' shapes suit a tensor of `shape`. `zeros` is null if there are none. Where
  // several zero points share a byte, each row of them is filled up to a multiple of `zerosPerByte`.
  kernels::Quantization over(const Shape& shape, const Shape& scales, const Shape* zeros,
                             int zerosPerByte = 1) const;
  // Whether every position on that axis of a tensor of that rank has the same parameters.
  bool isEvenAlong(int axis, int rank, const Shape& scales) const {
    return isPerTensor(scales) || (blockSize_ == 0 && axis != normalizeAxis(axis_, rank));
  }

 private:
  int64_t axis_;
  int64_t blockSize_;
};

// Points `quantization` at the scales, which are input `first`, and at the zero points, which are the next.
void bindParameters(kernels::Quantization& quantization, const Call& call, int first);

// The type that the attribute output_dtype names, or else `fallback`.
DataType chosenType(const Setup& setup, DataType fallback, TypeSet allowed);

}  // namespace plateau
