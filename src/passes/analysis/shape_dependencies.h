#pragma once

#include "graph/model.h"

namespace plateau {

// Sets Value::decidesShapes on every value whose elements a shape or a branch depends on, and clears it on
// the others. With `throughData`, that includes the inputs of NonZero and its like.
void markShapeDependencies(Model& model, bool throughData);

}  // namespace plateau
