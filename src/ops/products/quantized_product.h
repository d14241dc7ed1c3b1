#pragma once

#include <cstdint>

#include "core/shape.h"

// What our quantised products and the passes that make them agree on.
namespace plateau {

// How a weight lies before it is packed.
enum class WeightLayout : uint8_t {
  RowByRow,        // As MatMul's B: [..., depth, columns].
  ColumnByColumn,  // [columns, ...].
  Filters,         // As Conv's W. A tap's channels become consecutive rows.
};

inline bool isDepthwise(const Shape& filters, int64_t groups) {
  return groups > 1 && filters[0] == groups && filters[1] == 1;
}

// The inputs of plateau.IntegerMatMul and plateau.IntegerConv; all but the first three may be left out.
// The result is int32 without scales, float32 with those of A and B, and 8-bit with that of C too.
struct IntegerInput {
  enum : uint8_t { A, B, PackedB, AZero, BZero, AScale, BScale, IntegerBias, Bias, CScale, CZero, Count };
};

}  // namespace plateau
