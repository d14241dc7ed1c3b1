#pragma once

#include "ops/framework/inference.h"

namespace plateau {

// Makes output 0 of an inference its input 0 in these dimensions, as a view in the runs whose strides
// allow one. Probing cannot do this, since no two corners of the ranges need hold equally many elements.
void inferViewAs(Inference& call, Exprs dims);

// The number of elements of `whole` divided by that of `part`.
Expr countQuotient(Exprs whole, Exprs part);

}  // namespace plateau
