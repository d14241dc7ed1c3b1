#pragma once

namespace plateau::kernels {

// A dense tensor as [outer, channels, inner].
struct ChannelLayout {
  int outer = 0;
  int channels = 0;
  int inner = 0;
};

// y = (x - centre) * scale + shift, with one of each for every channel. `y` may be `x`.
void channelAffine(const ChannelLayout& layout, const float* x, const float* centre, const float* scale,
                   const float* shift, float* y);

}  // namespace plateau::kernels
