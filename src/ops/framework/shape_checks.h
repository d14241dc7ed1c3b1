#pragma once

#include "ops/framework/call.h"

// Checks for operators whose inputs have fixed ranks. `name` is the input's name in the specification.
namespace plateau {

// Returns the shape.
const Shape& requireRank(const Call& call, int input, int rank, const char* name);
// Passes if the input is left out.
void requireShape(const Call& call, int input, const Shape& shape, const char* name);
// An attribute from `least` up to limits::kElements. It must be there if `fallback` is below `least`.
int countAttribute(const Setup& setup, std::string_view name, int64_t fallback, int least);

}  // namespace plateau
