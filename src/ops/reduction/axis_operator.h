#pragma once

#include "kernels/reduction/axis_split.h"
#include "ops/framework/operator.h"

namespace plateau {

constexpr TypeSet kReductionTypes{DataType::Float32, DataType::Float64, DataType::Int64, DataType::UInt64};

// A bit for each axis.
using AxisSet = uint32_t;

inline bool hasAxis(AxisSet axes, int64_t axis) { return ((axes >> axis) & 1U) != 0; }
inline AxisSet axesFrom(int first, int rank) { return (1U << rank) - (1U << first); }
inline AxisSet oneAxis(int64_t axis, int rank) { return 1U << normalizeAxis(axis, rank); }

// An operator that works along some axes of input 0. Its kernel sees the input in memory order as [outer,
// length, inner], where those axes are merged into `length`.
class AxisOperator : public Operator {
 protected:
  explicit AxisOperator(Setup& setup, TypeSet types = kNumberTypes, TypeSet kernelTypes = kReductionTypes);

  // Sets split_ and returns the input's memory order. The input is copied only if it has gaps, or if
  // other axes lie between these.
  Shape arrange(Prepare& call, AxisSet axes);

  void prepareReduction(Prepare& call, AxisSet axes, bool keepsAxes);
  // Operator::reach for a result that has all the other axes, in their order.
  static bool reachAcross(Cut& cut, AxisSet axes, bool keepsAxes = true);

  kernels::AxisSplit split_;

 private:
  bool splitInOrder(const Shape& shape, const Shape& order, AxisSet axes);
};

}  // namespace plateau
