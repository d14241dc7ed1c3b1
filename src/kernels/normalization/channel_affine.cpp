#include "kernels/normalization/channel_affine.h"

#include <Eigen/Core>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void channelAffine(const ChannelLayout& layout, const float* x, const float* centre, const float* scale,
                   const float* shift, float* y) {
  const bool isChannelsLast = layout.inner == 1;
  const int length = isChannelsLast ? layout.channels : layout.inner;
  const int rows = isChannelsLast ? layout.outer : layout.outer * layout.channels;
  if (length == 0) return;
  const auto row = [length](const float* first) { return Eigen::Map<const Eigen::ArrayXf>(first, length); };
  parallelItems(rows, length, [=](int index, int) {
    const auto from = row(x + index * length);
    Eigen::Map<Eigen::ArrayXf> to(y + index * length, length);
    const int channel = index % layout.channels;
    if (isChannelsLast) {
      to = (from - row(centre)) * row(scale) + row(shift);
    } else {
      to = (from - centre[channel]) * scale[channel] + shift[channel];
    }
  });
}

}  // namespace plateau::kernels
