#pragma once

#include <cstdint>

namespace plateau::kernels {

// A line of float32 whose elements are `stride` apart, as are those of its results.
struct TopK {
  int length;
  int stride;
  int k;
  bool largest;
};

// Writes the k best elements, the best first, and their positions unless `indices` is null. Among equals
// the earlier comes first, and NaN is larger than any number. `work` has room for 2k. On the calling thread.
void topK(const TopK& top, const float* line, uint64_t* work, float* values, int64_t* indices);

}  // namespace plateau::kernels
