#include "kernels/attention/linear_attention.h"

#include <cmath>

#include "kernels/elementwise/activation.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// to = to * kept + from * factor.
[[gnu::noinline]] void blend(float* to, float kept, const float* from, float factor, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] = to[i] * kept + from[i] * factor;
}

// One token of one head. `entry` counts the heads of all tokens.
void advance(const LinearAttention& attention, int entry, float* state, float* written) {
  const int depth = attention.depth;
  const int width = attention.valueDepth;
  const float* key = attention.key + entry * depth;
  const float keptByHead =
      attention.decay == nullptr || attention.decaysPerElement ? 1 : std::exp(attention.decay[entry]);
  const auto kept = [&](int row) {
    return attention.decaysPerElement ? std::exp(attention.decay[entry * depth + row]) : keptByHead;
  };

  // The delta rule writes only what the state does not give for this key already.
  std::copy_n(attention.value + entry * width, width, written);
  float rate = 1;
  if (attention.rate != nullptr) {
    rate = attention.rate[attention.ratesPerHead ? entry : entry / attention.heads];
    for (int row = 0; row < depth; ++row)
      blend(written, 1, state + row * width, -key[row] * kept(row), width);
  }

  const float* query = attention.query + entry * attention.group * depth;
  float* output = attention.output + entry * attention.group * width;
  std::fill_n(output, attention.group * width, 0.0F);
  for (int row = 0; row < depth; ++row, state += width) {
    blend(state, kept(row), written, key[row] * rate, width);
    for (int head = 0; head < attention.group; ++head) {
      blend(output + head * width, 1, state, query[head * depth + row] * attention.scale, width);
    }
  }
}

}  // namespace

void attendLinearly(const LinearAttention& attention, float* scratch) {
  parallelFor(attention.samples * attention.heads, [&](int index, int thread) {
    const int sample = index / attention.heads;
    float* state = attention.state + index * attention.depth * attention.valueDepth;
    for (int step = 0; step < attention.length; ++step) {
      const int entry = (sample * attention.length + step) * attention.heads + index % attention.heads;
      advance(attention, entry, state, scratch + thread * attention.valueDepth);
    }
  });
}

void convolveCausally(const CausalConv& conv) {
  const int kept = conv.taps - 1;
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
    for (int tap = 0; tap <= kept; ++tap) {
      const int delay = kept - tap;
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < std::min(delay, length); ++i) output[i] += weights[tap] * at(i - delay);
      if (delay < length) blend(output + delay, 1, input, weights[tap], length - delay);
    }
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < kept; ++i) conv.present[row * kept + i] = at(length - kept + i);
  });
  if (conv.appliesSilu) activate({Activation::Kind::Silu, 1}, conv.output, conv.output, conv.rows * length);
}

}  // namespace plateau::kernels
