#pragma once

#include <cstdint>

// The two halves of a layer that has a state of fixed size in place of a key-value cache.
namespace plateau::kernels {

// All is contiguous. The inputs and the output are [samples, length, heads * depth].
struct LinearAttention {
  int samples = 0;
  int length = 0;
  int heads = 0;  // Of the keys, values and state. Each serves `group` heads of the query and the output.
  int group = 1;
  int depth = 0;
  int valueDepth = 0;
  float scale = 1;
  const float* query = nullptr;
  const float* key = nullptr;
  const float* value = nullptr;
  // The logarithm of what a step keeps of the state: one for each head, or for each element of a key. Or
  // null.
  const float* decay = nullptr;
  bool decaysPerElement = false;
  // The rate of the delta rule: one for each token, or for each head of it. Or null.
  const float* rate = nullptr;
  bool ratesPerHead = false;
  float* state = nullptr;  // [samples, heads, depth, valueDepth], updated in place.
  float* output = nullptr;
};

// `scratch` holds `valueDepth` floats for each thread.
void attendLinearly(const LinearAttention& attention, float* scratch);

// A depthwise convolution along rows, each of which continues the `taps` - 1 elements of its past.
struct CausalConv {
  int rows = 0;
  int channels = 0;
  int length = 0;
  int taps = 0;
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
