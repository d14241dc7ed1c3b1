#pragma once

#include "kernels/products/gemm.h"

namespace plateau::kernels {

// Whether it has one row, and a large B that is float32 panels already.
bool suitsSingleRow(const Gemm& product);
// Gives the same bits as gemm.
void multiplySingleRow(const Gemm& product);

}  // namespace plateau::kernels
