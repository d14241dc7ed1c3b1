#pragma once

#include <cstdint>

#include "core/data_type.h"
#include "kernels/reduction/axis_split.h"

// Reductions along the middle axis of a dense array of float32, float64, int64 or uint64.
namespace plateau::kernels {

enum class Reduction : uint8_t { Sum, Mean, LogSum, SumSquare, L2, L1, Prod, Max, Min, LogSumExp, Lp };

// Max and Min give NaN if they meet one, and take any integer type and bool too. Sum and Mean take int32.
// Integers wrap. The mean of nothing is 0, as in onnxruntime. `p` is Lp's order.
void reduce(Reduction reduction, DataType type, const void* from, void* to, AxisSplit split, double p);

}  // namespace plateau::kernels
