#pragma once

#include "core/tensor.h"

namespace plateau::kernels {

// Copies every element between two tensors of one shape and element size, with any strides. They must
// not overlap. Zero strides in `from` broadcast.
void copy(const Tensor& from, const Tensor& to);

}  // namespace plateau::kernels
