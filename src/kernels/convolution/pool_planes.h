#pragma once

#include "kernels/convolution/pool.h"

namespace plateau::kernels {

// Max or Average over float32 images of one channel. Returns false if the window does not suit it.
bool poolPlanes(const Pool& pool, const float* input, float* output);

}  // namespace plateau::kernels
