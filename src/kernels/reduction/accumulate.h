#pragma once

#include <cstdint>

#include "core/data_type.h"
#include "kernels/reduction/axis_split.h"

// Along the middle axis of a dense array of float32, float64, int64 or uint64.
namespace plateau::kernels {

struct Accumulation {
  bool multiplies = false;
  bool exclusive = false;
  bool reverse = false;
};

// Running sums or products. `to` may be `from`.
void accumulate(Accumulation accumulation, DataType type, const void* from, void* to, AxisSplit split);

}  // namespace plateau::kernels
