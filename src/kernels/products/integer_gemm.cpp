#include "kernels/products/integer_gemm.h"

#include <algorithm>

#include "kernels/products/integer_band.h"
#include "kernels/products/product_kernels.h"
#include "kernels/quantization/quantize.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I16x8;
using simd::I32x4;

// A task is a band of rows times a strip of columns.
constexpr int kBandRows = IntegerBand::kMostRows;
constexpr int kStripColumns = IntegerBand::kMostColumns;

// What takes the zero points out of a row's sums: see IntegerBand.
struct Correction {
  int32_t rowSum = 0;
  int32_t shift = 0;
  const int32_t* columnSums = nullptr;
};

// Turns `count` sums into their part of a row of C.
void finish(const IntegerGemm& product, int row, const Correction& correction, int first, int count,
            int32_t* sums) {
  const auto [rowSum, shift, columnSums] = correction;
  const auto [zeros, integerBias, scales, bias] = product.perColumn;
  const float rowScale = product.rowScales != nullptr ? product.rowScales[row] : 1;
  PLATEAU_PLAIN_LOOP
  for (int i = 0, column = first; i < count; i += 4, column += 4) {
    I32x4 sum = simd::load<I32x4>(sums + i) - simd::load<I32x4>(zeros + column) * rowSum;
    if (shift != 0) sum += simd::load<I32x4>(columnSums + i) * shift;
    if (integerBias != nullptr) sum += simd::load<I32x4>(integerBias + column);
    if (scales != nullptr) {
      F32x4 real = simd::toFloats(sum) * (simd::load(scales + column) * rowScale);
      if (bias != nullptr) real += simd::load(bias + column);
      sum = reinterpret_cast<I32x4>(real);
    }
    simd::store(sums + i, sum);
  }
  const size_t offset = static_cast<size_t>(row) * product.cStride + first;
  const auto reals = reinterpret_cast<const float*>(sums);
  if (product.cType == DataType::Int32) {
    std::copy_n(sums, count, static_cast<int32_t*>(product.c) + offset);
  } else if (product.cType == DataType::Float32) {
    activate(product.activation, reals, static_cast<float*>(product.c) + offset, count);
  } else {
    quantizeBytes(reals, count, 1, product.cZero, product.cType == DataType::Int8,
                  static_cast<uint8_t*>(product.c) + offset);
  }
}

void multiplyStrip(const IntegerGemm& product, simd::ByteDot dot, int number, int firstColumn,
                   IntegerBand& band) {
  const int firstRow = number * kBandRows;
  const int rows = std::min(kBandRows, product.rows - firstRow);
  const int columns = std::min(kStripColumns, product.columns - firstColumn);
  if (band.number != number) {
    band.number = number;
    band.prepare(product.a, firstRow, rows, product.depth, dot);
  }
  band.multiply(product.b + firstColumn * roundUp(product.depth, 4), columns);
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < rows; ++row)
    finish(product, firstRow + row, {band.rowSum(row), band.shift(row), band.columnSums()}, firstColumn,
           columns, band.sums(row));
}

// `plain` has room for one gathered row.
void convolveDepthwise(const IntegerGemm& product, int row, uint8_t* plain) {
  const int channels = product.columns;
  const int taps = product.depth / channels;
  const I16x8 zero = I16x8{} + static_cast<int16_t>(gatherRow(product.a, row, product.depth, plain));
  int32_t sums[kStripColumns];
  const int8_t* weights = product.b;
  for (int first = 0; first < channels; first += kStripColumns) {
    const int count = std::min(kStripColumns, channels - first);
    for (int i = 0; i < count; i += kPanelWidth) {
      // Each zero point, twice in its lane.
      const auto doubled = [&](int offset) {
        const auto zeros = simd::load<simd::U32x4>(product.perColumn.zeros + first + i + offset);
        return reinterpret_cast<I16x8>((zeros & 0xFFFFU) | zeros << 16);
      };
      const I16x8 leftZeros = doubled(0);
      const I16x8 rightZeros = doubled(4);
      const uint8_t* pixels = plain + first + i;
      I32x4 left{};
      I32x4 right{};
      // A unit's even bytes are the weights of its taps 0 and 2, and its odd bytes those of 1 and 3.
      const auto addTaps = [&](int tap, I16x8 leftWeights, I16x8 rightWeights) {
        const I16x8 near = simd::loadUnsignedBytes(pixels + tap * channels) - zero;
        const I16x8 far =
            tap + 2 < taps ? simd::loadUnsignedBytes(pixels + (tap + 2) * channels) - zero : I16x8{};
        left += simd::dotPairs(__builtin_shufflevector(near, far, 0, 8, 1, 9, 2, 10, 3, 11),
                               leftWeights - leftZeros);
        right += simd::dotPairs(__builtin_shufflevector(near, far, 4, 12, 5, 13, 6, 14, 7, 15),
                                rightWeights - rightZeros);
      };
      PLATEAU_PLAIN_LOOP
      for (int tap = 0; tap < taps; tap += 4, weights += 4 * kPanelWidth) {
        const auto leftUnits = simd::load<simd::U32x4>(weights);
        const auto rightUnits = simd::load<simd::U32x4>(weights + 16);
        addTaps(tap, simd::evenBytes(leftUnits), simd::evenBytes(rightUnits));
        if (tap + 1 < taps) addTaps(tap + 1, simd::oddBytes(leftUnits), simd::oddBytes(rightUnits));
      }
      simd::store(sums + i, left);
      simd::store(sums + i + 4, right);
    }
    finish(product, row, {}, first, count, sums);
  }
}

int64_t scratchBytes(int64_t rows, int64_t depth) { return IntegerBand::bytes(rows, depth) * threadCount(); }

[[gnu::noinline]] void multiply(const IntegerGemm& product, simd::ByteDot dot, std::byte* scratch) {
  const auto bytes = static_cast<size_t>(IntegerBand::bytes(product.rows, product.depth));
  if (product.isDepthwise) {
    return parallelItems(product.rows, product.depth, [&](int row, int thread) {
      convolveDepthwise(product, row, reinterpret_cast<uint8_t*>(scratch + bytes * thread));
    });
  }
  const auto bandOf = [&](int thread) -> IntegerBand& {
    return *reinterpret_cast<IntegerBand*>(scratch + bytes * thread);
  };
  PLATEAU_PLAIN_LOOP
  for (int thread = 0; thread < threadCount(); ++thread) bandOf(thread).number = -1;
  const auto strips = static_cast<int>(ceilDiv(product.columns, kStripColumns));
  const int64_t cost = int64_t{std::min(product.rows, kBandRows)} * product.depth * kStripColumns / 16;
  parallelItems(static_cast<int>(ceilDiv(product.rows, kBandRows)) * strips, cost, [&](int task, int thread) {
    multiplyStrip(product, dot, task / strips, task % strips * kStripColumns, bandOf(thread));
  });
}

template <simd::ByteDot kDot>
constexpr IntegerKernel kernelFor(simd::ByteDot engines) {
  return {
      .needs = {.byteDots = engines},
      .scratchBytes = scratchBytes,
      .multiply = [](const IntegerGemm& product, std::byte* scratch) { multiply(product, kDot, scratch); }};
}

}  // namespace

using enum simd::ByteDot;

constinit const IntegerKernel kUnsignedDotKernel = kernelFor<Unsigned>(Unsigned);
constinit const IntegerKernel kSignedDotKernel = kernelFor<Signed>(Signed);
constinit const IntegerKernel kSevenBitDotKernel = kernelFor<SevenBits>(SevenBits | Signed | Unsigned);
constinit const IntegerKernel kWideningKernel = kernelFor<None>(simd::kAnyByteDot);

}  // namespace plateau::kernels
