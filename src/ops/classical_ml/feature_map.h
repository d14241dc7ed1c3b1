#pragma once

#include <utility>

#include <algorithm>

#include "ops/framework/operator.h"

namespace plateau {

// The output has the input's shape, whose last axis is the features.
class FeatureMap : public Operator {
 public:
  void prepare(Prepare& call) final {
    const Shape& shape = call.input(0).shape;
    const int64_t features = shape.empty() ? 1 : shape.back();
    require(listed_ == 1 || std::cmp_equal(listed_, features),
            "it needs {} features, but its input has the shape {}", listed_, shape);
    call.output(0, shape);
  }

 protected:
  explicit FeatureMap(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kNumberTypes);
  }

  // A list has one value for all features, or one for each.
  void checkList(size_t size) {
    require(size > 0 && (size == 1 || listed_ == 1 || size == listed_), "a list of {} values does not fit it",
            size);
    listed_ = std::max(listed_, size);
  }

 private:
  size_t listed_ = 1;
};

}  // namespace plateau
