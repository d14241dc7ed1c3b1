#include "kernels/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// to = to * kept + from * factor.
[[gnu::noinline]] void blend(float* to, float kept, const float* from, float factor, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) to[i] = to[i] * kept + from[i] * factor;
}

// One token of one head. `token` counts those of all samples.
void advance(const LinearAttention& attention, int token, int head, float* state, float* written) {
  const int entry = token * attention.heads + head;
  // This token's first head among `count`, of the key or the query, that goes with the state's head.
  const auto entryAmong = [&](int count) {
    return token * count + static_cast<int>(int64_t{head} * count / attention.heads);
  };
  const int depth = attention.depth;
  const int width = attention.valueDepth;
  const float* key = attention.key + entryAmong(attention.keyHeads) * depth;
  const float keptByHead =
      attention.decay == nullptr || attention.decaysPerElement ? 1 : std::exp(attention.decay[entry]);
  const auto kept = [&](int row) {
    return attention.decaysPerElement ? std::exp(attention.decay[entry * depth + row]) : keptByHead;
  };

  // The delta rule stores only the difference between the value and what the state gives for this key.
  std::copy_n(attention.value + entry * width, width, written);
  float rate = 1;
  if (attention.rate != nullptr) {
    rate = attention.rate[attention.ratesPerHead ? entry : token];
    for (int row = 0; row < depth; ++row)
      blend(written, 1, state + row * width, -key[row] * kept(row), width);
  }

  const int group = std::max(attention.queryHeads / attention.heads, 1);
  const float* query = attention.query + entryAmong(attention.queryHeads) * depth;
  float* output = attention.output + entry * group * width;
  std::fill_n(output, group * width, 0.0F);
  for (int row = 0; row < depth; ++row, state += width) {
    blend(state, kept(row), written, key[row] * rate, width);
    for (int i = 0; i < group; ++i) {
      blend(output + i * width, 1, state, query[i * depth + row] * attention.scale, width);
    }
  }
}

}  // namespace

void attendLinearly(const LinearAttention& attention, float* scratch) {
  parallelFor(attention.samples * attention.heads, [&](int index, int thread) {
    const int head = index % attention.heads;
    const int stateCount = attention.depth * attention.valueDepth;
    float* state = attention.state + index * stateCount;
    for (int step = 0; step < attention.length; ++step) {
      const int token = index / attention.heads * attention.length + step;
      advance(attention, token, head, state, scratch + thread * attention.valueDepth);
      if (attention.states != nullptr)
        std::copy_n(state, stateCount, attention.states + (token * attention.heads + head) * stateCount);
    }
  });
}

}  // namespace plateau::kernels
