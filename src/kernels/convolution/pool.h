#pragma once

#include <cstdint>

#include "core/tensor.h"
#include "kernels/convolution/window.h"

namespace plateau::kernels {

// A pool over channels-last images. A planar tensor is many images of one channel.
struct Pool {
  enum class Kind : uint8_t { Max, Average, Norm };

  Kind kind = Kind::Max;
  int images = 0;
  int channels = 0;
  Window3d window;
  // Average divides by the number of this window's taps that fall inside its input. With count_include_pad,
  // that input includes the padding.
  Window3d counted;
  // Norm: its order.
  int power = 2;
};

// For float32 and float64, and with Max for int8 and uint8 too.
void pool(const Pool& pool, const Tensor& input, const Tensor& output);

// Max over planar images, with the position of each maximum in the whole input. `isColumnMajor` counts
// the positions within an image with the first spatial axis fastest.
void maxPoolWithIndices(const Pool& pool, bool isColumnMajor, const Tensor& input, const Tensor& output,
                        int64_t* indices);

}  // namespace plateau::kernels
