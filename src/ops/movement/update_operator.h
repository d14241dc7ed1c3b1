#pragma once

#include "kernels/movement/copy.h"
#include "ops/framework/operator.h"

namespace plateau {

// An operator whose output is input 0 with some elements changed. It is updated in place if nothing else
// needs it, and else copied first.
class UpdateOperator : public Operator {
 protected:
  explicit UpdateOperator(Setup& setup) { setup.acceptsStrides({0}); }

  static void prepareCopy(Prepare& call) {
    call.output(0, call.input(0).shape);
    call.allowInPlace(0, {0});
  }

  static const Tensor& computeCopy(Compute& call) {
    const Tensor& out = call.output(0);
    if (out.data != call.input(0).data) kernels::copy(call.input(0), out);
    return out;
  }
};

}  // namespace plateau
