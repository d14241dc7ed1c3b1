#pragma once

#include <algorithm>

namespace plateau::kernels {

// Output position o and tap k meet at input position o * stride + k * dilation - pad.
struct WindowAxis {
  int input = 1;
  int output = 1;
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;

  int origin(int position) const { return position * stride - pad; }
  bool contains(int at) const { return static_cast<unsigned>(at) < static_cast<unsigned>(input); }
  // The taps of an output position that fall inside the input are those from firstTap up to endTap.
  int firstTap(int position) const { return tapsBefore(0, position); }
  int endTap(int position) const { return tapsBefore(input, position); }
  // How many output positions in a row, from this one, touch no padding.
  int interiorFrom(int position) const {
    const int start = origin(position);
    const int room = input - 1 - (kernel - 1) * dilation;
    return start < 0 || start > room ? 0 : std::min((room - start) / stride + 1, output - position);
  }
  bool isIdentity() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }

 private:
  int tapsBefore(int limit, int position) const {
    const int distance = limit - origin(position);
    if (distance <= 0) return 0;
    return std::min(kernel, dilation == 1 ? distance : (distance - 1) / dilation + 1);
  }
};

// A window of lower rank leaves the first axes at their defaults.
struct Window3d {
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;

  int taps() const { return depth.kernel * height.kernel * width.kernel; }
  int inputPixels() const { return depth.input * height.input * width.input; }
  int outputPixels() const { return depth.output * height.output * width.output; }
  bool isIdentity() const { return depth.isIdentity() && height.isIdentity() && width.isIdentity(); }
};

}  // namespace plateau::kernels
