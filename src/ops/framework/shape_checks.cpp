#include "ops/framework/shape_checks.h"

#include "core/error.h"

namespace plateau {

const Shape& requireRank(const Call& call, int input, int rank, const char* name) {
  const Shape& shape = call.input(input).shape;
  require(shape.rank() == rank, "{} must have rank {}, but has the shape {}", name, rank, shape);
  return shape;
}

void requireShape(const Call& call, int input, const Shape& shape, const char* name) {
  if (!call.hasInput(input)) return;
  const Shape& actual = call.input(input).shape;
  require(actual == shape, "{} must have the shape {}, not {}", name, shape, actual);
}

int countAttribute(const Setup& setup, std::string_view name, int64_t fallback, int least) {
  const Attributes& attributes = setup.attributes();
  const int64_t count = fallback < least ? attributes.integer(name) : attributes.integer(name, fallback);
  require(count >= least && count <= limits::kElements, "{} cannot be {}", name, count);
  return static_cast<int>(count);
}

}  // namespace plateau
