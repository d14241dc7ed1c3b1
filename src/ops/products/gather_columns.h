#pragma once

#include "kernels/products/weight_format.h"
#include "ops/framework/operator.h"

// For operators whose output is the columns of a packed matrix that their first input indexes.
namespace plateau {

// Declares the output, and returns the scratch that gatherColumns needs.
Scratch<float> prepareColumns(Prepare& call, const kernels::PackedMatrix& table);
void gatherColumns(const Compute& call, const kernels::PackedMatrix& table, Scratch<float> panel);

}  // namespace plateau
