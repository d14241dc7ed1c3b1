#pragma once

#include "core/tensor.h"

namespace plateau::kernels {

// output = x * cosines + concat(-x[split:], x[:split]) * sines along the last axis, in float32. All four have
// the same shape and any strides, and the output is apart from the others.
void rotateHalves(const Tensor& x, const Tensor& cosines, const Tensor& sines, int split,
                  const Tensor& output);

// The same with each pair (a, b) along the last axis of `partners` as (-b, a), in place of the concat.
void rotatePairs(const Tensor& x, const Tensor& cosines, const Tensor& partners, const Tensor& sines,
                 const Tensor& output);

}  // namespace plateau::kernels
