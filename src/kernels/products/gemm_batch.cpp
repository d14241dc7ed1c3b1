#include "kernels/products/gemm_batch.h"

#include <algorithm>

#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kDotColumns = 4;
constexpr int kDotTaskColumns = 256;

template <typename T>
T* matrixAt(const Tensor& stack, int index) {
  T* matrix = stack.as<T>();
  for (int axis = stack.rank() - 3; index != 0; --axis) {
    const auto size = static_cast<int>(stack.shape[axis]);
    matrix += index % size * stack.strides[axis];
    index /= size;
  }
  return matrix;
}

int fromEnd(const Shape& list, int back) { return static_cast<int>(list[list.rank() - back]); }

// One row against columns that are contiguous, which is cheaper than packing them for one use.
void multiplyRowByDots(const Gemm& product, const StridedMatrix& b, int first, int end) {
  const Epilogue& epilogue = product.epilogue;
  for (int column = first; column < end; column += kDotColumns) {
    const int lanes = std::min(end - column, kDotColumns);
    const float* columns[kDotColumns];
    for (int i = 0; i < kDotColumns; ++i)
      columns[i] = b.data + (column + std::min(i, lanes - 1)) * b.columnStride;
    F32x4 sums[kDotColumns] = {};
    int k = 0;
    for (; k + 4 <= product.depth; k += 4) {
      const F32x4 a = simd::load(product.a + k);
      for (int i = 0; i < kDotColumns; ++i)
        sums[i] = simd::multiplyAdd(a, simd::load(columns[i] + k), sums[i]);
    }
    simd::transpose(sums[0], sums[1], sums[2], sums[3]);
    F32x4 total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
#pragma nounroll
    for (; k < product.depth; ++k)
      total += product.a[k] * F32x4{columns[0][k], columns[1][k], columns[2][k], columns[3][k]};
    if (epilogue.bias != nullptr) total += simd::loadFirst(epilogue.bias + column, lanes);
    if (epilogue.addend != nullptr) total += simd::loadFirst(epilogue.addend + column, lanes);
    simd::storeFirst(product.c + column, Bounds(epilogue.activation).apply(total), lanes);
  }
  if (needsFinish(epilogue)) finish(shifted(epilogue, first, first), product.c + first, 0, 1, end - first);
}

void multiplyMatrices(const Tensor& a, const Tensor& b, const Tensor& c, const Epilogue& epilogue, int index,
                      float* scratch, bool serial) {
  const StridedMatrix matrix{matrixAt<float>(b, index), fromEnd(b.strides, 2), fromEnd(b.strides, 1)};
  const int rows = fromEnd(c.shape, 2);
  const int columns = fromEnd(c.shape, 1);
  const int offset = index * rows * columns;
  const Gemm product{rows,
                     columns,
                     fromEnd(a.shape, 1),
                     matrixAt<float>(a, index),
                     fromEnd(a.strides, 2),
                     Panels::strided(matrix),
                     c.as<float>() + offset,
                     columns,
                     shifted(epilogue, 0, offset)};
  if (rows > 1 || matrix.depthStride != 1) return (serial ? gemmSerial : gemm)(product, scratch);
  if (serial) return multiplyRowByDots(product, matrix, 0, columns);
  parallelFor((columns - 1) / kDotTaskColumns + 1, [&](int task, int) {
    const int first = task * kDotTaskColumns;
    multiplyRowByDots(product, matrix, first, first + std::min(kDotTaskColumns, columns - first));
  });
}

template <typename T>
void addProducts(const Tensor& a, const Tensor& b, const Tensor& c) {
  const int rows = fromEnd(c.shape, 2);
  const int columns = fromEnd(c.shape, 1);
  const int depth = fromEnd(a.shape, 1);
  const int columnStride = fromEnd(b.strides, 1);
  parallelFor(static_cast<int>(c.shape.count(0, c.rank() - 1)), [&](int row, int) {
    const T* left = matrixAt<T>(a, row / rows) + row % rows * fromEnd(a.strides, 2);
    const T* right = matrixAt<T>(b, row / rows);
    T* sums = c.as<T>() + row * columns;
    for (int k = 0; k < depth; ++k) {
      const T factor = left[k * fromEnd(a.strides, 1)];
      const T* line = right + k * fromEnd(b.strides, 2);
      PLATEAU_PLAIN_LOOP
      for (int column = 0; column < columns; ++column) sums[column] += factor * line[column * columnStride];
    }
  });
}

}  // namespace

int64_t gemmBatchScratchCount(int64_t depth, int64_t columns) {
  return gemmScratchCount(depth, columns) * threadCount();
}

void gemmBatch(const Tensor& a, const Tensor& b, const Tensor& c, const Epilogue& epilogue, float* scratch) {
  if (c.count() == 0) return;
  const auto matrices = static_cast<int>(c.shape.count(0, c.rank() - 2));
  if (matrices < 4 * threadCount()) {
    for (int index = 0; index < matrices; ++index) multiplyMatrices(a, b, c, epilogue, index, scratch, false);
    return;
  }
  const int64_t stride = gemmScratchCount(a.shape.back(), c.shape.back());
  parallelFor(matrices, [&](int index, int thread) {
    multiplyMatrices(a, b, c, epilogue, index, scratch + thread * stride, true);
  });
}

void addProductOfWideType(const Tensor& a, const Tensor& b, const Tensor& c) {
  if (c.count() == 0) return;
  (c.type == DataType::Float64 ? addProducts<double> : addProducts<uint64_t>)(a, b, c);
}

}  // namespace plateau::kernels
