#include "ops/convolution/window_points.h"

#include "ops/convolution/window.h"

namespace plateau {

Shape meetingPoint(const Window& window, int pixel, int tap) {
  Shape point = window.input;
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    const auto outputs = static_cast<int>(window.output[axis]);
    const auto taps = static_cast<int>(window.kernel[axis]);
    point[axis] =
        pixel % outputs * window.strides[axis] + tap % taps * window.dilations[axis] - window.padsBegin[axis];
    pixel /= outputs;
    tap /= taps;
  }
  return point;
}

int pixelAt(const Shape& point, const Shape& size) {
  int64_t pixel = 0;
  for (int axis = 0; axis < size.rank(); ++axis) {
    if (point[axis] < 0 || point[axis] >= size[axis]) return -1;
    pixel = pixel * size[axis] + point[axis];
  }
  return static_cast<int>(pixel);
}

}  // namespace plateau
