// The last step of every product of 8-bit codes: sums become the result.
#include <algorithm>
#include <bit>

#include "kernels/products/gemm.h"
#include "kernels/products/integer_gemm.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;

// Adding this to a small float rounds it to an integer, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;

}  // namespace

void finishRows(const IntegerGemm& product, int firstRow, int rows, int firstColumn, int columns,
                int32_t* sums, int stride) {
  const auto [zeros, integerBias, scales, bias] = product.perColumn;
  const bool makesCodes = kByteTypes.contains(product.cType);
  const size_t cStride = product.cStride;
  const size_t offset = firstRow * cStride + firstColumn;
  // Signed codes are made as unsigned ones, and their top bits flipped.
  const int flip = product.cType == DataType::Int8 ? 128 : 0;
  const int zero = product.cZero + flip;
  const F32x4 low = simd::splat(static_cast<float>(-zero));
  const F32x4 high = simd::splat(static_cast<float>(255 - zero));
  const F32x4 rounder = simd::constant<kRounder>();
  const I32x4 toCode = I32x4{} + (zero - std::bit_cast<int32_t>(kRounder));
  const simd::U8x16 flips = simd::U8x16{} + static_cast<uint8_t>(flip);

  // A panel at a time, so that its parameters stay in registers.
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < columns; i += kPanelWidth) {
    const auto parameter = [&](const void* values, int half, F32x4 otherwise) {
      return values != nullptr ? simd::load(static_cast<const float*>(values) + firstColumn + i + 4 * half)
                               : otherwise;
    };
    I32x4 offsets[2];
    F32x4 factors[2];
    F32x4 terms[2];
    for (int half = 0; half < 2; ++half) {
      offsets[half] = reinterpret_cast<I32x4>(parameter(integerBias, half, F32x4{}));
      factors[half] = parameter(scales, half, F32x4{});
      terms[half] = parameter(bias, half, simd::constant<-0.0F>());
    }
    int32_t* sum = sums + i;
    const float* rowScale = product.rowScales != nullptr ? product.rowScales + firstRow : nullptr;
    const auto total = [&](int half) { return simd::load<I32x4>(sum + 4 * half) + offsets[half]; };
    const auto real = [&](int half) {
      F32x4 factor = factors[half];
      if (rowScale != nullptr) simd::pin(factor *= *rowScale);
      return simd::toFloats(total(half)) * factor + terms[half];
    };
    // NaN gives the lowest code.
    const auto code = [&](int half) {
      return reinterpret_cast<I32x4>(simd::min(simd::max(low, real(half)), high) + rounder) + toCode;
    };
    PLATEAU_PLAIN_LOOP
    for (size_t at = offset + i, end = at + rows * cStride; at != end; at += cStride, sum += stride) {
      if (makesCodes) {
        const uint64_t eight = simd::firstEight(simd::narrowToBytes(code(0), code(1)) ^ flips);
        uint8_t* to = static_cast<uint8_t*>(product.c) + at;
        if (columns - i >= kPanelWidth) {
          simd::store(to, eight);
        } else {
          PLATEAU_PLAIN_LOOP
          for (int n = 0; n < columns - i; ++n) to[n] = static_cast<uint8_t>(eight >> 8 * n);
        }
      } else {
        for (int half = 0; half < 2; ++half)
          simd::store(sum + 4 * half, scales != nullptr ? reinterpret_cast<I32x4>(real(half)) : total(half));
      }
      if (rowScale != nullptr) ++rowScale;
    }
  }
  if (makesCodes) return;
  PLATEAU_PLAIN_LOOP
  for (size_t at = offset, end = at + rows * cStride; at != end; at += cStride, sums += stride) {
    if (product.cType == DataType::Int32) {
      std::copy_n(sums, columns, static_cast<int32_t*>(product.c) + at);
    } else {
      activate(product.activation, reinterpret_cast<float*>(sums), static_cast<float*>(product.c) + at,
               columns);
    }
  }
}

}  // namespace plateau::kernels
