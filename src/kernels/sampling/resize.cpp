#include "kernels/sampling/resize.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/movement/copy.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// The taps of one output row on each axis but the last.
struct RowTaps {
  const ResizeTap* first[limits::kRank];
  bool isOutside = false;

  RowTaps(const Resize& resize, int row) {
#pragma clang loop unroll(disable)
    for (int axis = resize.rank - 2; axis >= 0; --axis) {
      const ResizeAxis& along = resize.axes[axis];
      first[axis] = along.taps + static_cast<size_t>(row % along.outputSize) * along.tapsPerOutput;
      isOutside |= first[axis]->index == ResizeTap::kOutside;
      row /= along.outputSize;
    }
  }
};

int rowCount(const Resize& resize) {
  int rows = 1;
  PLATEAU_PLAIN_LOOP
  for (int axis = 0; axis + 1 < resize.rank; ++axis) rows *= resize.axes[axis].outputSize;
  return rows;
}

[[gnu::always_inline]] inline void copyRun(const std::byte* from, size_t bytes, std::byte* to) {
  size_t i = 0;
  PLATEAU_PLAIN_LOOP
  for (; i + 16 <= bytes; i += 16) simd::store(to + i, simd::load(from + i));
  PLATEAU_PLAIN_LOOP
  for (; i + 4 <= bytes; i += 4) std::memcpy(to + i, from + i, 4);
  PLATEAU_PLAIN_LOOP
  for (; i < bytes; ++i) to[i] = from[i];
}

void fillRun(const void* element, int size, int count, void* to) {
  fill(static_cast<std::byte*>(to), count, static_cast<const std::byte*>(element), size);
}

// sum = (isFirst ? 0 : sum) + weight * row
template <typename T>
void addRow(const T* row, T weight, bool isFirst, int count, T* sum) {
  int i = 0;
  if constexpr (std::is_same_v<T, float>) {
    PLATEAU_PLAIN_LOOP
    for (; i + 4 <= count; i += 4) {
      const simd::F32x4 share = simd::load(row + i) * weight;
      simd::store(sum + i, isFirst ? share : share + simd::load(sum + i));
    }
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) sum[i] = isFirst ? row[i] * weight : row[i] * weight + sum[i];
}

// Adds up the input rows that the taps of `axis` and the later outer axes reach.
template <typename T>
void blendRows(const Resize& resize, const RowTaps& taps, int axis, size_t row, T weight, bool isFirst,
               const T* input, T* sum) {
  const ResizeAxis& along = resize.axes[axis];
  if (axis == resize.rank - 1) {
    const int length = along.inputSize * resize.inner;
    return addRow(input + row * length, weight, isFirst, length, sum);
  }
  for (int i = 0; i < along.tapsPerOutput; ++i) {
    const ResizeTap tap = taps.first[axis][i];
    blendRows(resize, taps, axis + 1, row * along.inputSize + tap.index, weight * tap.weight,
              isFirst && i == 0, input, sum);
  }
}

template <typename T>
void resampleRow(const ResizeAxis& axis, int inner, const T* row, T fill, T* output) {
  const ResizeTap* taps = axis.taps;
  const int count = axis.tapsPerOutput;
  if (inner == 1 && count == 2) {
    PLATEAU_PLAIN_LOOP
    for (const T* end = output + axis.outputSize; output != end; ++output, taps += 2) {
      *output = taps->index == ResizeTap::kOutside
                    ? fill
                    : row[taps[0].index] * taps[0].weight + row[taps[1].index] * taps[1].weight;
    }
    return;
  }
  for (int x = 0; x < axis.outputSize; ++x, taps += count, output += inner) {
    if (taps->index == ResizeTap::kOutside) {
      fillRun(&fill, sizeof(T), inner, output);
      continue;
    }
    int i = 0;
    if constexpr (std::is_same_v<T, float>) {
      for (; i + 4 <= inner; i += 4) {
        simd::F32x4 sum{};
        PLATEAU_PLAIN_LOOP
        for (int t = 0; t < count; ++t) sum += simd::load(row + taps[t].index * inner + i) * taps[t].weight;
        simd::store(output + i, sum);
      }
    }
    for (; i < inner; ++i) {
      T sum = 0;
      PLATEAU_PLAIN_LOOP
      for (int t = 0; t < count; ++t) sum += row[taps[t].index * inner + i] * taps[t].weight;
      output[i] = sum;
    }
  }
}

}  // namespace

void resizeNearest(const Resize& resize, int elementSize, const std::byte* input, const void* fill,
                   std::byte* output) {
  const ResizeAxis last = resize.axes[resize.rank - 1];
  const int length = last.outputSize * resize.inner;
  const size_t runBytes = static_cast<size_t>(resize.inner) * elementSize;
  // `previous` is the input row that the row before was made from, or null.
  const auto resizeRow = [&](int row, const std::byte*& previous) {
    std::byte* to = output + runBytes * last.outputSize * row;
    const RowTaps taps(resize, row);
    const std::byte* repeated = std::exchange(previous, nullptr);
    if (taps.isOutside) return fillRun(fill, elementSize, length, to);
    size_t source = 0;
    PLATEAU_PLAIN_LOOP
    for (int axis = 0; axis + 1 < resize.rank; ++axis) {
      source = source * resize.axes[axis].inputSize + taps.first[axis]->index;
    }
    const size_t bytes = runBytes;
    const std::byte* from = input + bytes * last.inputSize * source;
    previous = from;
    const size_t rowBytes = bytes * last.outputSize;
    if (from == repeated) return copyBytes(to - rowBytes, to, rowBytes);
    if (bytes == 4 && elementSize == 4) {
      const auto* words = reinterpret_cast<const uint32_t*>(from);
      const auto outside = simd::load<uint32_t>(fill);
      PLATEAU_PLAIN_LOOP
      for (const ResizeTap *tap = last.taps, *end = tap + last.outputSize; tap != end; ++tap, to += 4)
        simd::store(to, tap->index == ResizeTap::kOutside ? outside : words[tap->index]);
      return;
    }
    for (const ResizeTap *tap = last.taps, *end = tap + last.outputSize; tap != end; ++tap, to += bytes) {
      if (tap->index == ResizeTap::kOutside) {
        fillRun(fill, elementSize, resize.inner, to);
      } else {
        copyRun(from + bytes * tap->index, bytes, to);
      }
    }
  };
  constexpr int kBandRows = 8;
  const int rows = rowCount(resize);
  parallelItems((rows - 1) / kBandRows + 1, int64_t{length} * kBandRows, [&](int band, int) {
    const std::byte* previous = nullptr;
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < std::min(kBandRows, rows - band * kBandRows); ++i)
      resizeRow(band * kBandRows + i, previous);
  });
}

template <typename T>
void resizeBlended(const Resize& resize, const T* input, T fill, T* rows, T* output) {
  const ResizeAxis& last = resize.axes[resize.rank - 1];
  const int length = last.outputSize * resize.inner;
  parallelItems(rowCount(resize), length, [&](int row, int thread) {
    T* to = output + static_cast<size_t>(length) * row;
    const RowTaps taps(resize, row);
    if (taps.isOutside) return fillRun(&fill, sizeof(T), length, to);
    T* blended = rows + static_cast<size_t>(last.inputSize) * resize.inner * thread;
    blendRows<T>(resize, taps, 0, 0, 1, true, input, blended);
    resampleRow(last, resize.inner, blended, fill, to);
  });
}

template void resizeBlended(const Resize&, const float*, float, float*, float*);
template void resizeBlended(const Resize&, const double*, double, double*, double*);

}  // namespace plateau::kernels
