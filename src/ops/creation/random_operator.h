#pragma once

#include <bit>

#include "ops/creation/random_source.h"
#include "ops/framework/operator.h"

namespace plateau {

// An operator that draws random numbers, from its `seed` if it has one.
class RandomOperator : public Operator {
 protected:
  explicit RandomOperator(Setup& setup) {
    setup.neverFold();
    if (setup.attributes().has("seed")) {
      source_ = RandomSource(std::bit_cast<uint32_t>(setup.attributes().real("seed", 0)));
    }
  }

  RandomSource source_;
};

}  // namespace plateau
