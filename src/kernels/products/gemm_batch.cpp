#include "kernels/products/gemm_batch.h"

#include <algorithm>

#include "kernels/products/gemm_strip.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;

constexpr int kDotColumns = 4;
constexpr int kDotTaskColumns = 256;
constexpr int kRowTaskColumns = 2048;
// With fewer, each sum would wait for its last addition.
constexpr int kLeastRowColumns = 32;
constexpr int kMostTinyDepth = 16;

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

// One row against rows that are contiguous: each of those is scaled and added as it lies.
[[gnu::noinline]] void multiplyRowByRows(const Gemm& product, const StridedMatrix& b, int first, int end) {
  const Epilogue epilogue = shifted(product.epilogue, first, first);
  const int count = end - first;
  // C may be the addend, so the sums are kept apart. The last vector overlaps the one before it.
  F32x4 sums[kRowTaskColumns / 4];
  const int vectors = (count + 3) / 4;
  const auto columnOf = [&](int v) { return std::min(4 * v, count - 4); };
  PLATEAU_PLAIN_LOOP
  for (int v = 0; v < vectors; ++v)
    sums[v] = epilogue.bias != nullptr ? simd::load(epilogue.bias + columnOf(v)) : F32x4{};
  const auto addRows = [&]<int kRows>(int k) {
    F32x4 factors[kRows];
    for (int i = 0; i < kRows; ++i) factors[i] = simd::splat(product.a[k + i]);
    const float* rows = b.data + k * b.depthStride + first;
    PLATEAU_PLAIN_LOOP
    for (int v = 0; v < vectors; ++v) {
      F32x4 sum = sums[v];
      for (int i = 0; i < kRows; ++i)
        sum = simd::multiplyAdd(factors[i], simd::load(rows + i * b.depthStride + columnOf(v)), sum);
      sums[v] = sum;
    }
  };
  int k = 0;
  PLATEAU_PLAIN_LOOP
  for (; k + 8 <= product.depth; k += 8) addRows.operator()<8>(k);
  PLATEAU_PLAIN_LOOP
  for (; k < product.depth; ++k) addRows.operator()<1>(k);
  PLATEAU_PLAIN_LOOP
  for (int v = 0; epilogue.addend != nullptr && v < vectors; ++v)
    sums[v] += simd::load(epilogue.addend + columnOf(v));
  const Bounds bounds(epilogue.activation);
  PLATEAU_PLAIN_LOOP
  for (int v = 0; v < vectors; ++v) simd::store(product.c + first + columnOf(v), bounds.apply(sums[v]));
  if (needsFinish(epilogue)) finish(epilogue, product.c + first, 0, 1, count);
}

// For small matrices, such as rotations, where any packing would take longer.
[[gnu::noinline]] void multiplyTiny(const Gemm& product, const StridedMatrix& b) {
  const Epilogue& epilogue = product.epilogue;
  const Bounds bounds(epilogue.activation);
  const int columns = product.columns;
  PLATEAU_PLAIN_LOOP
  for (int first = 0; first < columns; first += 4) {
    const int lanes = std::min(columns - first, 4);
    const auto lane = [&](int i) { return std::min(i, lanes - 1) * b.columnStride; };
    F32x4 steps[kMostTinyDepth];
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < product.depth; ++k) {
      const float* row = b.data + k * b.depthStride + first * b.columnStride;
      steps[k] = lanes == 4 && b.columnStride == 1 ? simd::load(row)
                                                   : F32x4{row[0], row[lane(1)], row[lane(2)], row[lane(3)]};
    }
    const F32x4 bias = epilogue.bias != nullptr ? simd::loadFirst(epilogue.bias + first, lanes) : F32x4{};
    PLATEAU_PLAIN_LOOP
    for (int row = 0, at = first; row < product.rows; ++row, at += columns) {
      F32x4 sum = bias;
      PLATEAU_PLAIN_LOOP
      for (int k = 0; k < product.depth; ++k)
        sum = simd::multiplyAdd(simd::splat(product.a[row * product.aStride + k]), steps[k], sum);
      if (epilogue.addend != nullptr) sum += simd::loadFirst(epilogue.addend + at, lanes);
      simd::storeFirst(product.c + at, bounds.apply(sum), lanes);
    }
  }
  if (needsFinish(epilogue)) finish(epilogue, product.c, columns, product.rows, columns);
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
  const bool isTiny = rows <= 4 && columns <= 8 && product.depth <= kMostTinyDepth;
  if (isTiny) return multiplyTiny(product, matrix);
  const bool byDots = matrix.depthStride == 1;
  if (rows > 1 || (!byDots && (matrix.columnStride != 1 || columns < kLeastRowColumns)))
    return (serial ? gemmSerial : gemm)(product, scratch);
  // Even shares, so that each has a whole vector.
  const int64_t tasks = ceilDiv(columns, byDots ? kDotTaskColumns : kRowTaskColumns);
  const auto multiplyShare = [&](int task, int /*thread*/) {
    const auto start = [&](int share) { return static_cast<int>(columns * int64_t{share} / tasks); };
    (byDots ? multiplyRowByDots : multiplyRowByRows)(product, matrix, start(task), start(task + 1));
  };
  if (!serial) return parallelFor(static_cast<int>(tasks), multiplyShare);
  PLATEAU_PLAIN_LOOP
  for (int task = 0; task < tasks; ++task) multiplyShare(task, 0);
}

template <typename T>
[[gnu::always_inline]] inline void addFourRows(const T (&factors)[4], const T* rows, int step, int columns,
                                               T* sums) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr int kLanes = 16 / sizeof(T);
  const auto add = [&]<typename Piece>(int column) {
    auto sum = simd::load<Piece>(sums + column);
    for (int i = 0; i < 4; ++i) sum += factors[i] * simd::load<Piece>(rows + i * step + column);
    simd::store(sums + column, sum);
  };
  int column = 0;
  PLATEAU_PLAIN_LOOP
  for (; column + kLanes <= columns; column += kLanes) add.template operator()<Vector>(column);
  PLATEAU_PLAIN_LOOP
  for (; column < columns; ++column) add.template operator()<T>(column);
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
    const int step = fromEnd(b.strides, 2);
    const auto factor = [&](int k) { return left[k * fromEnd(a.strides, 1)]; };
    int k = 0;
    // 64-bit integers have no fast multiplication of vectors.
    if constexpr (!std::is_same_v<T, uint64_t>) {
      PLATEAU_PLAIN_LOOP
      for (; columnStride == 1 && k + 4 <= depth; k += 4)
        addFourRows<T>({factor(k), factor(k + 1), factor(k + 2), factor(k + 3)}, right + k * step, step,
                       columns, sums);
    }
    PLATEAU_PLAIN_LOOP
    for (; k < depth; ++k) {
      const T one = factor(k);
      const T* line = right + k * step;
      PLATEAU_PLAIN_LOOP
      for (int column = 0; column < columns; ++column) sums[column] += one * line[column * columnStride];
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
  if (c.type == DataType::Int32) return addProducts<uint32_t>(a, b, c);
  (c.type == DataType::Float64 ? addProducts<double> : addProducts<uint64_t>)(a, b, c);
}

}  // namespace plateau::kernels
