#pragma once

namespace plateau::kernels {

// Attention with a state of fixed size in place of a key-value cache: a matrix for each head, to which every
// token adds the outer product of its key and value. Queries are multiplied by that matrix.
//
// All is contiguous. The inputs and the output are [samples, length, their heads * their depth].
struct LinearAttention {
  int samples = 0;
  int length = 0;
  // Of the values and the state.
  int heads = 0;
  // A divisor of `heads`: neighbouring heads then share a key.
  int keyHeads = 0;
  // A divisor or a multiple of `heads`. The output has the larger number of the two.
  int queryHeads = 0;
  int depth = 0;
  int valueDepth = 0;
  float scale = 1;
  const float* query = nullptr;
  const float* key = nullptr;
  const float* value = nullptr;
  // The logarithm of the share of the state that a token keeps: one for each head, or for each element of a
  // key. May be null.
  const float* decay = nullptr;
  bool decaysPerElement = false;
  // The rate of the delta rule: one for each token, or for each head of it. May be null.
  const float* rate = nullptr;
  bool ratesPerHead = false;
  float* state = nullptr;  // [samples, heads, depth, valueDepth], updated in place.
  float* output = nullptr;
  // If not null, it gets the state after each token: [samples, length, heads, depth, valueDepth].
  float* states = nullptr;
};

// `scratch` holds `valueDepth` floats for each thread.
void attendLinearly(const LinearAttention& attention, float* scratch);

}  // namespace plateau::kernels
