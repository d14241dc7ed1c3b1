#include "kernels/channel_affine.h"

#include <algorithm>

#include "kernels/simd.h"
#include "kernels/thread_pool.h"

namespace plateau::kernels {

void channelAffine(const ChannelLayout& layout, const float* x, const float* centre, const float* scale,
                   const float* shift, float* y) {
  constexpr int kTaskElements = 16 * 1024;
  const bool isChannelsLast = layout.inner == 1;
  const int length = isChannelsLast ? layout.channels : layout.inner;
  const int rows = isChannelsLast ? layout.outer : layout.outer * layout.channels;
  if (length == 0 || rows == 0) return;
  const int taskRows = std::max(kTaskElements / length, 1);
  parallelFor((rows - 1) / taskRows + 1, [=](int task, int) {
    const int first = task * taskRows;
    for (int row = first; row < first + std::min(taskRows, rows - first); ++row) {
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
#pragma clang loop vectorize(disable) unroll(disable)
      for (; i < length; ++i) {
        const int own = isChannelsLast ? i : channel;
        to[i] = (from[i] - centre[own]) * scale[own] + shift[own];
      }
    }
  });
}

}  // namespace plateau::kernels
