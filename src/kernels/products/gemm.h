#pragma once

#include <cstdint>

#include "core/shape.h"
#include "kernels/elementwise/activation.h"

// C = A x B in float32, where A is rows x depth and B is depth x columns. Strides count elements.
namespace plateau::kernels {

// B is read as panels of this many columns. Panel p starts at p * depth * kPanelWidth and holds
// B[k][p * kPanelWidth + j] at k * kPanelWidth + j. The last one is filled up with zeros.
inline constexpr int kPanelWidth = 8;

constexpr int64_t packedCount(int64_t depth, int64_t columns) {
  return depth * roundUp(columns, kPanelWidth);
}

// B[k][n] is data[k * depthStride + n * columnStride].
struct StridedMatrix {
  const float* data = nullptr;
  int depthStride = 0;
  int columnStride = 1;
};

// Writes packedCount(depth, columns) floats, on the calling thread.
void packPanels(const StridedMatrix& b, int depth, int columns, float* packed);

// B, either as float32 panels already, or with a supplier that makes a few of them at a time.
struct Panels {
  // Writes packedCount(depth, columns) floats: the panels of `columns` columns from `firstColumn`, which
  // is a multiple of kPanelWidth. It is called from any thread.
  using Supplier = void (*)(const void* source, int depth, int firstColumn, int columns, float* packed);

  const void* source = nullptr;
  Supplier supplier = nullptr;

  static Panels packed(const float* panels) { return {panels}; }
  // `matrix` must outlive the product.
  static Panels strided(const StridedMatrix& matrix);
};

// C = activation(A x B + bias + addend) * scale + shift + lateAddend, leaving out what is null.
struct Epilogue {
  const float* bias = nullptr;    // One for each column.
  const float* addend = nullptr;  // Laid out as C, and may be C itself.
  Activation activation;
  const float* scale = nullptr;  // One for each column; both or neither.
  const float* shift = nullptr;
  const float* lateAddend = nullptr;  // Laid out as C, but apart from it.
};

struct Gemm {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  const float* a = nullptr;
  int aStride = 0;
  Panels b;
  float* c = nullptr;
  int cStride = 0;
  Epilogue epilogue;
};

// How many floats of scratch one thread needs if B has a supplier. A packed B needs none.
int64_t gemmScratchCount(int64_t depth, int64_t columns);

// Shares the work among the threads. `scratch` holds gemmScratchCount for each of threadCount().
void gemm(const Gemm& product, float* scratch = nullptr);
// On the calling thread alone, for use inside a parallelFor. It gives the same bits as gemm.
void gemmSerial(const Gemm& product, float* scratch = nullptr);

// sums[i] += addend[i], on the calling thread.
void addTo(float* sums, const float* addend, int count);

}  // namespace plateau::kernels
