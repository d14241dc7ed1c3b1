#pragma once

#include <cstdint>

#include "core/data_type.h"
#include "kernels/reduction/axis_split.h"

// Along the middle axis of a dense array of float32, float64, int64 or uint64.
namespace plateau::kernels {

// The position of the largest or smallest element, the first or last among equals. The length is not 0.
void findExtremes(DataType type, const void* from, int64_t* to, AxisSplit split, bool largest, bool last);

}  // namespace plateau::kernels
