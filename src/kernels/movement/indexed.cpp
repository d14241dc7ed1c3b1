#include "kernels/movement/indexed.h"

#include <cstring>

#include "kernels/movement/copy.h"
#include "kernels/products/gemm.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {

using simd::I32x4;
using simd::U32x4;

namespace {

template <typename Word>
void gatherWords(const std::byte* data, size_t elementSize, const uint32_t* offsets, int count,
                 std::byte* to) {
#pragma clang loop vectorize(disable) unroll_count(sizeof(Word) == 4 ? 4 : 1)
  for (int i = 0; i < count; ++i)
    simd::store(to + sizeof(Word) * i, simd::load<Word>(data + elementSize * offsets[i]));
}

template <typename Word>
bool gatherWordsOfRow(const Word* row, uint32_t step, const AxisIndices& indices, int count, Word* to) {
  const auto* next = static_cast<const int64_t*>(indices.first);
  const auto dim = static_cast<uint64_t>(indices.dim);
  const uint32_t stride = indices.stride;
  uint32_t offset = 0;
  // The processor reads ahead only of loads that are in order, so a row that is mostly needed is touched so
  // first.
  constexpr int kLine = 64 / sizeof(Word);
  if (stride == 1 && step == 0 && indices.dim / 4 <= count) {
    PLATEAU_PLAIN_LOOP
    for (int at = 0; at < indices.dim; at += kLine)
      static_cast<void>(*static_cast<const volatile Word*>(row + at));
  }
#pragma clang loop vectorize(disable) unroll_count(4)
  for (int i = 0; i < count; ++i, offset += step) {
    auto position = static_cast<uint64_t>(next[i]);
    if (position >= dim) [[unlikely]] {
      position += dim;
      if (position >= dim) return false;
    }
    to[i] = row[offset + static_cast<uint32_t>(position) * stride];
  }
  return true;
}

}  // namespace

bool gatherRow(const std::byte* row, int elementSize, uint32_t step, const AxisIndices& indices, int count,
               std::byte* to) {
  if (elementSize == 4)
    return gatherWordsOfRow(reinterpret_cast<const uint32_t*>(row), step, indices, count,
                            reinterpret_cast<uint32_t*>(to));
  return gatherWordsOfRow(reinterpret_cast<const uint64_t*>(row), step, indices, count,
                          reinterpret_cast<uint64_t*>(to));
}

void lookUpBytes(const uint8_t* table, const uint8_t* from, int count, uint8_t* to) {
  constexpr int kTaskBytes = 32 * 1024;
  parallelFor(static_cast<int>(ceilDiv(count, kTaskBytes)), [=](int task, int /*thread*/) {
    const uint8_t* const entries = table;
    const uint8_t* code = from + task * kTaskBytes;
    uint8_t* result = to + task * kTaskBytes;
    int left = std::min(kTaskBytes, count - task * kTaskBytes);
    PLATEAU_PLAIN_LOOP
    for (; left >= 8; left -= 8) {
      for (int i = 0; i < 8; ++i) result[i] = entries[code[i]];
      simd::pin(code += 8);
      simd::pin(result += 8);
    }
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < left; ++i) result[i] = entries[code[i]];
  });
}

void spaceOffsets(uint32_t first, uint32_t step, int count, uint32_t* offsets) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) offsets[i] = first + i * step;
}

bool addIndices(const AxisIndices& indices, int count, uint32_t* offsets) {
  const auto [first, isWide, step, dim, stride] = indices;
  const auto* words = static_cast<const int32_t*>(first);
  I32x4 outside{};
  int i = 0;
  PLATEAU_PLAIN_LOOP
  for (; step == 1 && i + 4 <= count; i += 4) {
    auto low = simd::load<I32x4>(words + (isWide ? 2 * i : i));
    if (isWide) {
      // An index that fits 32 bits has only copies of its sign in the high word.
      const auto next = simd::load<I32x4>(words + 2 * i + 4);
      const I32x4 high = __builtin_shufflevector(low, next, 1, 3, 5, 7);
      low = __builtin_shufflevector(low, next, 0, 2, 4, 6);
      outside |= high ^ (low >> 31);
    }
    const I32x4 position = low + ((low >> 31) & dim);
    outside |= (position >> 31) | (position >= dim);
    simd::store(offsets + i, simd::load<U32x4>(offsets + i) + reinterpret_cast<U32x4>(position) * stride);
  }
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) {
    const int64_t index = isWide ? static_cast<const int64_t*>(first)[i * step] : words[i * step];
    if (index < -dim || index >= dim) return false;
    offsets[i] += static_cast<uint32_t>(index < 0 ? index + dim : index) * stride;
  }
  return __builtin_reduce_or(outside) == 0;
}

void gatherRuns(const std::byte* data, int elementSize, const uint32_t* offsets, int count, size_t bytes,
                std::byte* to) {
  if (bytes == 4 && elementSize == 4) return gatherWords<uint32_t>(data, 4, offsets, count, to);
  if (bytes == 8) return gatherWords<uint64_t>(data, elementSize, offsets, count, to);
  if (bytes == 16) return gatherWords<U32x4>(data, elementSize, offsets, count, to);
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) copyBytes(data + size_t{offsets[i]} * elementSize, to + i * bytes, bytes);
}

void scatterRuns(const std::byte* from, int elementSize, const uint32_t* offsets, int count, size_t bytes,
                 std::byte* data) {
  if (bytes == 4 && elementSize == 4) {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) std::memcpy(data + size_t{4} * offsets[i], from + 4 * i, 4);
    return;
  }
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) copyBytes(from + i * bytes, data + size_t{offsets[i]} * elementSize, bytes);
}

void scatterSums(const float* from, const uint32_t* offsets, int count, int length, float* data) {
  if (length == 1) {
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) data[offsets[i]] += from[i];
    return;
  }
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) addTo(data + offsets[i], from + i * length, length);
}

}  // namespace plateau::kernels
