#include "kernels/attention/causal_conv.h"

#include <algorithm>

#include "kernels/elementwise/activation.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {

void convolveCausally(const CausalConv& conv) {
  const int kept = (conv.taps - 1) * conv.dilation;
  const int length = conv.length;
  parallelItems(conv.rows, length, [&](int row, int /*thread*/) {
    const float* input = conv.input + row * length;
    const float* weights = conv.weights + row % conv.channels * conv.taps;
    float* output = conv.output + row * length;
    // Positions below zero are in the past.
    const auto at = [&](int position) {
      return position >= 0          ? input[position]
             : conv.past != nullptr ? conv.past[(row + 1) * kept + position]
                                    : 0;
    };
    std::fill_n(output, length, conv.bias != nullptr ? conv.bias[row % conv.channels] : 0);
    for (int tap = 0; tap < conv.taps; ++tap) {
      const int delay = kept - tap * conv.dilation;
      const float weight = weights[tap];
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < std::min(delay, length); ++i) output[i] += weight * at(i - delay);
      PLATEAU_VECTOR_LOOP
      for (int i = delay; i < length; ++i) output[i] += weight * input[i - delay];
    }
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < kept; ++i) conv.present[row * kept + i] = at(length - kept + i);
  });
  if (conv.appliesSilu) activate({Activation::Kind::Silu, 1}, conv.output, conv.output, conv.rows * length);
}

}  // namespace plateau::kernels
