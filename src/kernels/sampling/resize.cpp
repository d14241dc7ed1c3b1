#include "kernels/sampling/resize.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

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

// How many outputs each input of a nearest axis makes in turn, or 0 if they do not all make the same number.
int repeatsOf(const ResizeAxis& axis) {
  const int repeats = axis.outputSize / axis.inputSize;
  if (repeats * axis.inputSize != axis.outputSize) return 0;
  PLATEAU_PLAIN_LOOP
  for (int x = 0; x < axis.outputSize; ++x) {
    if (axis.taps[x].index != x / repeats) return 0;
  }
  return repeats;
}

// Writes each of `count` words at least twice.
void repeatWords(const uint32_t* from, int count, int repeats, uint32_t* to) {
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (; repeats == 2 && i + 4 <= count; i += 4, to += 8) {
    const simd::F32x4 words = simd::load(from + i);
    simd::store(to, __builtin_shufflevector(words, words, 0, 0, 1, 1));
    simd::store(to + 4, __builtin_shufflevector(words, words, 2, 2, 3, 3));
  }
  // A vector may reach into the next word's place, so the last word is written apart.
  PLATEAU_PLAIN_LOOP
  for (; i + 1 < count; ++i, to += repeats) {
    const simd::U32x4 word = simd::U32x4{} + from[i];
    PLATEAU_PLAIN_LOOP
    for (int at = 0; at < repeats; at += 4) simd::store(to + at, word);
  }
  PLATEAU_PLAIN_LOOP
  for (int at = 0; i < count && at < repeats; ++at) to[at] = from[i];
}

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
  const bool hasWords = runBytes == 4 && elementSize == 4;
  const int repeats = hasWords ? repeatsOf(last) : 0;
  const auto resizeRow = [&](const std::byte* from, std::byte* to) {
    const size_t bytes = runBytes;
    if (repeats > 1)
      return repeatWords(reinterpret_cast<const uint32_t*>(from), last.inputSize, repeats,
                         reinterpret_cast<uint32_t*>(to));
    if (hasWords) {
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
  // A band's rows are neighbours along one axis, so the axes outside that are looked up once.
  constexpr int kBandRows = 32;
  constexpr ResizeTap kOnly{0, 1};
  const ResizeAxis down = resize.rank > 1 ? resize.axes[resize.rank - 2] : ResizeAxis{1, 1, 1, &kOnly};
  const int bands = (down.outputSize - 1) / kBandRows + 1;
  const size_t rowBytes = runBytes * last.outputSize;
  parallelItems(rowCount(resize) / down.outputSize * bands,
                int64_t{length} * std::min(kBandRows, down.outputSize), [&](int item, int) {
                  const int top = item % bands * kBandRows;
                  const int row = item / bands * down.outputSize + top;
                  const RowTaps taps(resize, row);
                  size_t plane = 0;
                  bool isOutside = false;
                  PLATEAU_PLAIN_LOOP
                  for (int axis = 0; axis + 2 < resize.rank; ++axis) {
                    plane = plane * resize.axes[axis].inputSize + taps.first[axis]->index;
                    isOutside |= taps.first[axis]->index == ResizeTap::kOutside;
                  }
                  std::byte* to = output + rowBytes * row;
                  PLATEAU_PLAIN_LOOP
                  for (int y = top, end = top + std::min(kBandRows, down.outputSize - top); y < end;
                       ++y, to += rowBytes) {
                    const int source = down.taps[y].index;
                    if (isOutside || source == ResizeTap::kOutside) {
                      fillRun(fill, elementSize, length, to);
                    } else if (y > top && source == down.taps[y - 1].index) {
                      copyBytes(to - rowBytes, to, rowBytes);
                    } else {
                      resizeRow(input + runBytes * last.inputSize * (plane * down.inputSize + source), to);
                    }
                  }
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
