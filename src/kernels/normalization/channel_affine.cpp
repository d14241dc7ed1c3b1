#include "kernels/normalization/channel_affine.h"

#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void channelAffine(const ChannelLayout& layout, const float* x, const float* centre, const float* scale,
                   const float* shift, float* y) {
  const bool isChannelsLast = layout.inner == 1;
  const int length = isChannelsLast ? layout.channels : layout.inner;
  const int rows = isChannelsLast ? layout.outer : layout.outer * layout.channels;
  if (length == 0) return;
  parallelItems(rows, length, [=](int row, int) {
    const float* from = x + row * length;
    float* to = y + row * length;
    const int channel = row % layout.channels;
    int i = 0;
    for (; i + 4 <= length; i += 4) {
      const auto of = [&](const float* values) {
        return isChannelsLast ? simd::load(values + i) : simd::splat(values[channel]);
      };
      simd::store(to + i, (simd::load(from + i) - of(centre)) * of(scale) + of(shift));
    }
    PLATEAU_PLAIN_LOOP
    for (; i < length; ++i) {
      const int own = isChannelsLast ? i : channel;
      to[i] = (from[i] - centre[own]) * scale[own] + shift[own];
    }
  });
}

}  // namespace plateau::kernels
