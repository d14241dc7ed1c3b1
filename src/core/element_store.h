#pragma once

#include <cstddef>

#include "core/tensor.h"

namespace plateau {

// Writes a number as an element of any number type or bool, for parameters and small results.
// Integers saturate at 64 bits and then wrap.
void storeReal(const Tensor& tensor, size_t offset, double value);

}  // namespace plateau
