#pragma once

#include "kernels/normalization/normalization.h"
#include "ops/framework/operator.h"

namespace plateau {

// Lays input 0 and a like output out with `axes` innermost, so that each line over them is a row.
kernels::AxisSplit prepareRows(Prepare& call, const Shape& axes);

// Measures every line, lets the operator choose each one's mean, factor and shift, and applies them.
class LineNorm : public Operator {
 public:
  void compute(Compute& call) final;

 protected:
  struct Lines {
    int count;
    float* means;
    float* factors;  // They hold the variances at first.
    float* shifts;
  };

  LineNorm(Setup& setup, int inputs);
  void prepareLines(Prepare& call, const kernels::AxisSplit& split);
  virtual void choose(const Compute& call, const Lines& lines) const = 0;

 private:
  kernels::AxisSplit split_;
  Scratch<float> scratch_;
};

}  // namespace plateau
