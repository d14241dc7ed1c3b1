#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>

#include "kernels/products/integer_gemm.h"
#include "kernels/products/weight_format.h"
#include "kernels/simd/engine_abilities.h"

// The kernels that weight formats list, and the one place where a product is given one of them.
namespace plateau::kernels {

// How coarsely a product's float input is rounded, block by block, so that its sums can be integers.
enum class Rounding : uint8_t { None, Int16, Int8 };

// When a kernel may be used.
struct KernelNeeds {
  int mostRows = INT_MAX;
  Rounding rounding = Rounding::None;
  // The engines that it is for.
  simd::ByteDot byteDots = simd::kAnyByteDot;
};

// Multiplies floats by packed weights, sharing the work among the threads. `product.b` is ignored.
struct FloatKernel {
  KernelNeeds needs;
  // Whether it can read this matrix. Null if it can read every one of the formats that list it.
  bool (*suits)(const PackedMatrix& b) = nullptr;
  // For all threads together, and never less for more rows.
  int64_t (*scratchBytes)(const PackedMatrix& b, int64_t rows) = nullptr;
  void (*multiply)(const Gemm& product, const PackedMatrix& b, std::byte* scratch) = nullptr;
};

// The same for 8-bit codes.
struct IntegerKernel {
  KernelNeeds needs;
  // Null if it can do every product that reaches it.
  bool (*suits)(const IntegerGemm& product) = nullptr;
  // It reads only the sizes and the window.
  int64_t (*scratchBytes)(const IntegerGemm& product) = nullptr;
  void (*multiply)(const IntegerGemm& product, std::byte* scratch) = nullptr;
};

// The float32 tile, over panels that the format unpacks as they are needed. It applies all of an epilogue;
// the kernels for blocks apply only its bias and its activation.
extern const FloatKernel kFloatTileKernel;
// A row or two times 16-bit weights, as they are packed.
extern const FloatKernel kFloat16RowKernel;
extern const FloatKernel kBFloat16RowKernel;
// A few rows times blocks of 4 or 8 bits, each row on its own.
extern const FloatKernel kFloatRowKernel;
extern const FloatKernel kInt16RowKernel;
// Rows that are rounded to 8 bits, times blocks of 4 bits: with the dot product of four bytes, or in pairs.
extern const FloatKernel kInt8QuadKernel;
extern const FloatKernel kInt8PairKernel;
// 8-bit codes, on each kind of dot product of bytes, or widened to 16 bits: see integer_band.h.
extern const IntegerKernel kUnsignedDotKernel;
extern const IntegerKernel kSignedDotKernel;
extern const IntegerKernel kSevenBitDotKernel;
extern const IntegerKernel kWideningKernel;
// Convolutions of 8-bit codes that have a faster way than as a product.
extern const IntegerKernel kIntegerDepthwiseKernel;
extern const IntegerKernel kIntegerWinogradKernel;
extern const IntegerKernel kLargeIntegerWinogradKernel;

// Enough for a product of up to `rows` rows, whichever kernel it gets on whichever engine. It reads none of
// the arrays.
int64_t packedGemmScratchBytes(const PackedMatrix& b, int64_t rows, Rounding allowed = Rounding::None);

// `product`, with `b` for its B, on the fastest kernel that rounds no more coarsely than is allowed.
void packedGemm(const Gemm& product, const PackedMatrix& b, std::byte* scratch,
                Rounding allowed = Rounding::None);

// The same two for 8-bit codes, with B in `format`.
int64_t integerGemmScratchBytes(const IntegerGemm& product, const WeightFormat& format);
void integerGemm(const IntegerGemm& product, const WeightFormat& format, std::byte* scratch);

}  // namespace plateau::kernels
