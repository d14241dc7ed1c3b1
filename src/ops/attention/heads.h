#pragma once

#include "core/tensor.h"
#include "kernels/attention/rotary.h"

// A tensor *of heads* has the shape [batch, heads, length, depth].
namespace plateau {

// A [batch, length, heads * depth] tensor as a view of heads. Fails if the heads do not divide it.
Tensor splitHeads(const Tensor& tensor, int heads);
// The same, but a tensor of heads passes as it is. It must then have that many, unless `heads` is 0.
Tensor asHeads(const Tensor& tensor, int heads);
// Rotates a tensor of heads, whose last stride is 1, into another. `positions` is [batch, length].
void rotateHeads(const kernels::Rotation& rotation, const int* positions, const Tensor& from,
                 const Tensor& to);

}  // namespace plateau
