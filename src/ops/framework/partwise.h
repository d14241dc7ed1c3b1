#pragma once

#include <cstdint>

#include "ops/framework/operator.h"

namespace plateau {

// An operator that streams its first input (Setup::streams) and can also take it in parts. A load then
// computes it once for each part, in order and into the same output, so a weight of any size can be packed as
// it arrives from the network.
class PartwiseOperator : public Operator {
 public:
  // Bytes of the input. `end` may lie past its last.
  struct Part {
    int64_t begin = 0;
    int64_t end = INT64_MAX;
  };

  // After prepare: a part may begin at any multiple of this.
  virtual int64_t partUnitBytes() const = 0;
  virtual void computePart(Compute& call, Part part) = 0;
  void compute(Compute& call) final { computePart(call, {}); }
};

}  // namespace plateau
