#pragma once

#include "kernels/normalization/normalization.h"
#include "ops/framework/operator.h"

namespace plateau {

// Has input 0 stored with `axes` innermost, so that the elements that are normalised together make one row.
// Output 0 gets the same shape and order.
kernels::AxisSplit prepareRows(Prepare& call, const Shape& axes);

// Finds the mean and variance of every line (see AxisSplit). The subclass turns those into a mean, a factor
// and a shift, and the output is (x - mean) * factor + shift.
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
