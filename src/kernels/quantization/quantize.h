#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor.h"

// Linear quantisation: real = (code - zero) * scale.
namespace plateau::kernels {

// Dense numbers: floats or integers of up to 32 bits. `data` is null where they are left out.
struct Numbers {
  DataType type = DataType::Undefined;
  std::byte* data = nullptr;

  static Numbers of(const Tensor& tensor) { return {tensor.type, tensor.data}; }
};

// Writes `count` of them as floats, starting with the one at `first`.
void widen(Numbers from, int first, int count, float* to);

// Which scale and zero point each element has, in a dense tensor seen as [outer, axis, inner].
struct Quantization {
  Numbers scales;
  Numbers zeros;
  float defaultZero = 0;
  int axis = 1;
  int inner = INT32_MAX;
  // 0: there is one for each position on the axis. Otherwise they are [outer, blocks, inner].
  int blockSize = 0;
  int scaleBlocks = 0;
  int zeroBlocks = 0;
  // The quotient is rounded to float16 before it is rounded to a code.
  bool dividesInHalves = false;
  // For float8 codes, as in NarrowRounding.
  bool saturates = true;
};

// Rounds to even and saturates; NaN becomes the lowest integer code. Both share the work among the threads.
void quantize(const Quantization& quantization, Numbers reals, int count, Numbers codes);
void dequantize(const Quantization& quantization, Numbers codes, int count, Numbers reals);
// On the calling thread: the elements from `first` go to `reals` from `target`.
void dequantizeRange(const Quantization& quantization, Numbers codes, int first, int count, Numbers reals,
                     int target);

// The same rounding for one scale and 8-bit codes, on the calling thread.
void quantizeBytes(const float* reals, int count, float scale, int zero, bool isSigned, uint8_t* codes);

struct DynamicScale {
  float scale;
  int zero;
};

// DynamicQuantizeLinear's choice for these values: uint8 codes that span them and zero. On the calling
// thread.
DynamicScale chooseScale(const float* reals, int count);

}  // namespace plateau::kernels
