#pragma once

#include "ops/convolution/window.h"
#include "ops/framework/operator.h"

namespace plateau {

// Where an output pixel and a tap, each numbered in row-major order, meet in the input.
Shape meetingPoint(const Window& window, int pixel, int tap);

// The row-major number of a point, or -1 outside the image.
int pixelAt(const Shape& point, const Shape& size);

}  // namespace plateau
