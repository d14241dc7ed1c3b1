#pragma once

#include <cstdint>

#include "core/data_type.h"
#include "kernels/elementwise/activation.h"
#include "kernels/products/byte_rows.h"

// C = (A - aZero) x (B - bZero) for 8-bit A and B, exact in 32 bits on every machine. product_kernels.h has
// the function that computes it.
namespace plateau::kernels {

// Each array has a value for each column, and kPanelWidth more that are read and ignored.
struct IntegerColumns {
  const int32_t* zeros = nullptr;
  const int32_t* integerBias = nullptr;  // May be null.
  const float* scales = nullptr;         // Null for an int32 result.
  const float* bias = nullptr;           // May be null.
};

// With scales, C = activation((sum + integerBias) * scales * rowScales + bias). For an int8 or uint8 C
// that is then rounded, and cZero is added.
struct IntegerGemm {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  ByteRows a;
  // Packed as formats/integers.cpp says. A uint8 B is packed less 128, so give its zero points less 128 too.
  const int8_t* b = nullptr;
  // Column n uses only channel n of each tap. `depth` is then taps() * columns, and B has taps() rows.
  bool isDepthwise = false;
  IntegerColumns perColumn;
  const float* rowScales = nullptr;  // May be null.
  Activation activation;
  void* c = nullptr;
  DataType cType = DataType::Int32;
  int cStride = 0;
  int cZero = 0;
};

// For the kernels: turns exact sums into their part of C, and may overwrite them. Their rows are `stride`
// apart, and have room for whole panels.
void finishRows(const IntegerGemm& product, int firstRow, int rows, int firstColumn, int columns,
                int32_t* sums, int stride);

}  // namespace plateau::kernels
