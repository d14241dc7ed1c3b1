#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/products/gemm.h"
#include "kernels/quantization/quantize.h"

// A float product with weights that stay quantised. Unless they allow A to be rounded, the result is that
// of the float product up to the order of its sums.
namespace plateau::kernels {

// B[k][n] = (code - zero) * scale, with one scale and zero point for each block of rows in a column.
// All three arrays are in panels of kPanelWidth columns: [panel][unit][column]. A unit of codes is
// 32 bits of consecutive rows, the first lowest.
struct BlockMatrix {
  // 2, 4 or 8. Codes are unsigned.
  int bits = 4;
  // A multiple of 8, and of the codes in a unit.
  int blockSize = 0;
  int blocks = 0;
  int codeUnits = 0;
  const uint32_t* codes = nullptr;
  Numbers scales;  // float32 or float16.
  // The same, or uint8: units of one byte, with `bits` for each block.
  Numbers zeros;
  float defaultZero = 0;
  // A product with few rows may round each block of A to 16-bit integers, which is about twice as fast.
  bool mayRoundInput = false;
};

// `b` must outlive the product.
Panels panelsOf(const BlockMatrix& b);

// In floats, for all threads together.
int64_t blockGemmScratchCount(int64_t rows, int64_t depth, int64_t columns, int bits);

// `product.b` is ignored, and of its epilogue all but bias and activation.
void blockGemm(Gemm product, const BlockMatrix& b, float* scratch);

}  // namespace plateau::kernels
