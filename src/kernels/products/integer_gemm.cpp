#include "kernels/products/integer_gemm.h"

#include <algorithm>

#include "kernels/products/integer_band.h"
#include "kernels/products/product_kernels.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// A task is a band of rows times a strip of columns.
constexpr int kBandRows = IntegerBand::kMostRows;
constexpr int kStripColumns = IntegerBand::kMostColumns;

void multiplyStrip(const IntegerGemm& product, simd::ByteDot dot, int number, int firstColumn,
                   IntegerBand& band) {
  const int firstRow = number * kBandRows;
  const int rows = std::min(kBandRows, product.rows - firstRow);
  const int columns = std::min(kStripColumns, product.columns - firstColumn);
  if (band.number != number) {
    band.number = number;
    band.prepare(product.a, firstRow, rows, product.depth, dot);
  }
  band.multiply(product.b + firstColumn * roundUp(product.depth, 4), product.perColumn.zeros + firstColumn,
                columns);
  finishRows(product, firstRow, rows, firstColumn, columns, band.sums(), kStripColumns);
}

int64_t scratchBytes(const IntegerGemm& product) {
  return product.isDepthwise ? 0 : IntegerBand::bytes(product.rows, product.depth) * threadCount();
}

[[gnu::noinline]] void multiply(const IntegerGemm& product, simd::ByteDot dot, std::byte* scratch) {
  const auto bytes = static_cast<size_t>(IntegerBand::bytes(product.rows, product.depth));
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
