#include "kernels/products/product_kernels.h"

#include <algorithm>

#include "kernels/products/single_row.h"
#include "kernels/threads/thread_pool.h"

namespace plateau::kernels {
namespace {

// Whether a kernel can do these products at all, however many rows they have.
bool isEligible(const FloatKernel& kernel, const PackedMatrix& b, Rounding allowed) {
  return kernel.needs.rounding <= allowed && (kernel.suits == nullptr || kernel.suits(b));
}

bool isMet(const KernelNeeds& needs, int64_t rows) {
  return rows <= needs.mostRows && contains(needs.byteDots, simd::engineByteDot());
}

int64_t floatTileScratchBytes(const PackedMatrix& b, int64_t /*rows*/) {
  return b.format->unpack == nullptr ? 0 : gemmScratchCount(b.depth, b.columns) * threadCount() * 4;
}

void multiplyOnFloatTile(const Gemm& product, const PackedMatrix& b, std::byte* scratch) {
  Gemm withPanels = product;
  withPanels.b = b.panels();
  if (suitsSingleRow(withPanels)) return multiplySingleRow(withPanels);
  gemm(withPanels, reinterpret_cast<float*>(scratch));
}

}  // namespace

const FloatKernel kFloatTileKernel{.scratchBytes = floatTileScratchBytes, .multiply = multiplyOnFloatTile};

int64_t packedGemmScratchBytes(const PackedMatrix& b, int64_t rows, Rounding allowed) {
  // The kernels that come before the chosen one are those that fewer rows, or another engine, would get.
  int64_t bytes = 0;
  for (const FloatKernel* kernel : b.format->floatKernels) {
    if (!isEligible(*kernel, b, allowed)) continue;
    bytes = std::max(bytes, kernel->scratchBytes(b, std::min<int64_t>(rows, kernel->needs.mostRows)));
    if (rows <= kernel->needs.mostRows && kernel->needs.byteDots == simd::kAnyByteDot) break;
  }
  return bytes;
}

void packedGemm(const Gemm& product, const PackedMatrix& b, std::byte* scratch, Rounding allowed) {
  for (const FloatKernel* kernel : b.format->floatKernels) {
    if (isEligible(*kernel, b, allowed) && isMet(kernel->needs, product.rows))
      return kernel->multiply(product, b, scratch);
  }
}

int64_t integerGemmScratchBytes(const IntegerGemm& product, const WeightFormat& format) {
  int64_t bytes = 0;
  for (const IntegerKernel* kernel : format.integerKernels)
    bytes = std::max(bytes, kernel->scratchBytes(product));
  return bytes;
}

void integerGemm(const IntegerGemm& product, const WeightFormat& format, std::byte* scratch) {
  for (const IntegerKernel* kernel : format.integerKernels) {
    if (isMet(kernel->needs, product.rows) && (kernel->suits == nullptr || kernel->suits(product)))
      return kernel->multiply(product, scratch);
  }
}

}  // namespace plateau::kernels
