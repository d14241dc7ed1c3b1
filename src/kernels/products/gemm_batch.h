#pragma once

#include <cstdint>

#include "core/tensor.h"
#include "kernels/products/gemm.h"

// Products of stacks of matrices, where B is not packed. The tensors have one rank, of at least 2, and
// the same leading dimensions; zero strides broadcast. C is contiguous.
namespace plateau::kernels {

// In floats, for all threads together.
int64_t gemmBatchScratchCount(int64_t depth, int64_t columns);

// float32. The rows of A are contiguous; B may have any strides.
void gemmBatch(const Tensor& a, const Tensor& b, const Tensor& c, const Epilogue& epilogue, float* scratch);

// float64, int32, int64 and uint64, with any strides: adds the product to C. Integers wrap around.
void addProductOfWideType(const Tensor& a, const Tensor& b, const Tensor& c);

}  // namespace plateau::kernels
