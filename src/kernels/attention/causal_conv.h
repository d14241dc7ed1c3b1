#pragma once

namespace plateau::kernels {

// A depthwise convolution along rows that continue earlier ones. `past` holds the last (taps - 1) * dilation
// elements of each earlier row, and `present` gets as many for the next call.
struct CausalConv {
  int rows = 0;
  int channels = 0;
  int length = 0;
  int taps = 0;
  int dilation = 1;
  bool appliesSilu = false;
  const float* input = nullptr;
  const float* weights = nullptr;
  const float* bias = nullptr;  // May be null.
  const float* past = nullptr;  // Null stands for zeros.
  float* output = nullptr;
  float* present = nullptr;
};

void convolveCausally(const CausalConv& conv);

}  // namespace plateau::kernels
