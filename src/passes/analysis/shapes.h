#pragma once

#include "graph/graph.h"
#include "symbolic/symbolic_tensor.h"

// What passes may know of shapes. It comes from the same inference as an estimate, with every open dimension
// of the model's inputs left unbounded, and is worked out only for the values that a pass asks about.
namespace plateau {

// The value's dimensions in every run that succeeds, or null where not even its rank is known: after a
// branch, inside a loop, or after an input that declares none. Its layout means nothing.
const SymbolicTensor* shapeOf(const Value* value);
// -1 where it is not known.
int rankOf(const Value* value);

// Gives the model's inputs their declared shapes. Dimensions of one name are not taken to be equal.
void declareInputShapes(const Graph& main);
void assumeShape(const Value& value, Exprs dims);

}  // namespace plateau
