#include "kernels/movement/copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/movement/encoded_rows.h"
#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

struct Axis {
  size_t size = 1;
  size_t fromStride = 0;
  size_t toStride = 0;
};

// Innermost in the destination first, without axes of size 1, and merged where both sides allow.
int simplifyAxes(const Tensor& from, const Tensor& to, Axis* axes) {
  const Shape order = to.memoryOrder();
  int count = 0;
  for (int i = order.rank() - 1; i >= 0; --i) {
    const int index = static_cast<int>(order[i]);
    const Axis axis{static_cast<size_t>(to.shape[index]), static_cast<size_t>(from.strides[index]),
                    static_cast<size_t>(to.strides[index])};
    if (axis.size == 1) continue;
    if (count > 0) {
      Axis& inner = axes[count - 1];
      if (axis.fromStride == inner.fromStride * inner.size && axis.toStride == inner.toStride * inner.size) {
        inner.size *= axis.size;
        continue;
      }
    }
    axes[count++] = axis;
  }
  return count;
}

// Covers one to two words' worth of bytes with two words that may overlap.
template <typename Word>
void copyEnds(const std::byte* from, std::byte* to, size_t bytes) {
  simd::store(to, simd::load<Word>(from));
  simd::store(to + bytes - sizeof(Word), simd::load<Word>(from + bytes - sizeof(Word)));
}

// For more than 32 bytes.
[[gnu::always_inline]] inline void copyVectors(const std::byte* from, std::byte* to, size_t bytes) {
  PLATEAU_PLAIN_LOOP
  for (size_t at = 0; at + 32 < bytes; at += 32) {
    copyEnds<simd::U8x16>(from + at, to + at, 32);
    asm volatile("" ::: "memory");  // Keeps the compiler from making this loop a memory.copy.
  }
  copyEnds<simd::U8x16>(from + bytes - 32, to + bytes - 32, 32);
}

// Every other word, or one channel of an image's bytes, a vector at a time. Returns how many of `count` are
// done.
template <typename T>
[[gnu::always_inline]] inline size_t gatherVectors(const T* from, size_t stride, size_t count, T* to) {
  size_t i = 0;
  if constexpr (sizeof(T) == 4) {
    PLATEAU_PLAIN_LOOP
    for (; stride == 2 && i + 4 <= count; i += 4)
      simd::store(to + i, __builtin_shufflevector(simd::load(from + 2 * i), simd::load(from + 2 * i + 3), 0,
                                                  2, 5, 7));
  } else if constexpr (sizeof(T) == 1) {
    using simd::U8x16;
    PLATEAU_PLAIN_LOOP
    for (; stride == 3 && i + 8 <= count; i += 8) {
      const auto low = simd::load<U8x16>(from + 3 * i);
      const auto high = simd::load<U8x16>(from + 3 * i + 6);
      const U8x16 eight =
          __builtin_shufflevector(low, high, 0, 3, 6, 9, 12, 15, 28, 31, 0, 0, 0, 0, 0, 0, 0, 0);
      std::memcpy(to + i, &eight, 8);
    }
  }
  return i;
}

template <typename T>
[[gnu::noinline]] void copyElements(const T* from, T* to, Axis inner, Axis outer) {
  // The loop runs along the longer axis, a strip at a time, so that the other finds its lines in the cache.
  constexpr size_t kStrip = 256;
  if (inner.size < 8 && inner.size < outer.size) std::swap(inner, outer);
  const size_t strip =
      outer.size > 1 && (outer.fromStride < inner.fromStride || outer.toStride < inner.toStride) ? kStrip
                                                                                                 : inner.size;
  PLATEAU_PLAIN_LOOP
  for (size_t first = 0; first < inner.size; first += strip) {
    PLATEAU_PLAIN_LOOP
    for (size_t row = 0; row < outer.size; ++row) {
      const T* source = from + row * outer.fromStride + first * inner.fromStride;
      T* target = to + row * outer.toStride + first * inner.toStride;
      size_t left = std::min(strip, inner.size - first);
      if (inner.toStride == 1) {
        const size_t done = gatherVectors(source, inner.fromStride, left, target);
        source += done * inner.fromStride;
        target += done;
        left -= done;
      }
      const auto move = [&] {
        *target = *source;
        source += inner.fromStride;
        target += inner.toStride;
      };
      PLATEAU_PLAIN_LOOP
      for (; left >= 4; left -= 4) {
        for (int i = 0; i < 4; ++i) move();
      }
      PLATEAU_PLAIN_LOOP
      for (; left > 0; --left) move();
    }
  }
}

// The next two move the two or three channels of an image between packed pixels and planes. They treat a
// pixel as four words, which reach into the next pixel, so the last few are left over. They return how many
// are done.
size_t unpackPixels(const uint32_t* from, uint32_t* to, size_t pixels, size_t channels, size_t planeStride) {
  size_t pixel = 0;
  for (; pixel + 4 < pixels; pixel += 4) {
    simd::F32x4 tile[4];
    for (size_t i = 0; i < 4; ++i) tile[i] = simd::load(from + (pixel + i) * channels);
    simd::transpose(tile[0], tile[1], tile[2], tile[3]);
    simd::store(to + pixel, tile[0]);
    simd::store(to + planeStride + pixel, tile[1]);
    if (channels == 3) simd::store(to + 2 * planeStride + pixel, tile[2]);
  }
  return pixel;
}

size_t packPixels(const uint32_t* from, uint32_t* to, size_t pixels, size_t channels, size_t planeStride) {
  size_t pixel = 0;
  for (; pixel + 4 < pixels; pixel += 4) {
    const simd::F32x4 last = simd::load(from + (channels - 1) * planeStride + pixel);
    simd::F32x4 tile[] = {simd::load(from + pixel), simd::load(from + planeStride + pixel), last, last};
    simd::transpose(tile[0], tile[1], tile[2], tile[3]);
    for (size_t i = 0; i < 4; ++i) simd::store(to + (pixel + i) * channels, tile[i]);
  }
  return pixel;
}

// What a transpose of whole squares has left.
template <typename T>
void copyEdges(const T* from, T* to, Axis inner, Axis outer, size_t rows, size_t columns) {
  if (columns < inner.size) {
    copyElements(from + columns * inner.fromStride, to + columns, {inner.size - columns, inner.fromStride, 1},
                 {rows, 1, outer.toStride});
  }
  if (rows < outer.size)
    copyElements(from + rows, to + rows * outer.toStride, inner, {outer.size - rows, 1, outer.toStride});
}

// `inner` is dense in the destination and `outer` in the source. Bands of 16 rows use whole cache lines.
void transposeWords(const uint32_t* from, uint32_t* to, Axis inner, Axis outer) {
  const auto arePacked = [](size_t channels, size_t pixelStride) {
    return (channels == 2 || channels == 3) && pixelStride == channels;
  };
  if (arePacked(outer.size, inner.fromStride)) {
    const size_t done = unpackPixels(from, to, inner.size, outer.size, outer.toStride);
    inner.size -= done;
    return copyElements(from + done * outer.size, to + done, inner, outer);
  }
  if (arePacked(inner.size, outer.toStride)) {
    const size_t done = packPixels(from, to, outer.size, inner.size, inner.fromStride);
    outer.size -= done;
    return copyElements(from + done, to + done * inner.size, inner, outer);
  }
  constexpr size_t kBandRows = 16;
  const size_t rows = outer.size & ~size_t{3};
  const size_t columns = inner.size & ~size_t{3};
  for (size_t firstRow = 0; firstRow < rows; firstRow += kBandRows) {
    for (size_t column = 0; column < columns; column += 4) {
      for (size_t row = firstRow; row < std::min(firstRow + kBandRows, rows); row += 4) {
        simd::F32x4 tile[4];
        for (size_t i = 0; i < 4; ++i) tile[i] = simd::load(from + (column + i) * inner.fromStride + row);
        simd::transpose(tile[0], tile[1], tile[2], tile[3]);
        for (size_t i = 0; i < 4; ++i) simd::store(to + (row + i) * outer.toStride + column, tile[i]);
      }
    }
  }
  copyEdges(from, to, inner, outer, rows, columns);
}

// The first halves of two vectors, or the last, with their elements of type T in turn.
template <typename T>
[[gnu::always_inline]] inline simd::U8x16 interleave(simd::U8x16 a, simd::U8x16 b, bool isLast) {
  if constexpr (sizeof(T) == 2) {
    return isLast
               ? __builtin_shufflevector(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31)
               : __builtin_shufflevector(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
  }
  return isLast ? __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

// As transposeWords, for elements of one or two bytes. It writes eight bytes of eight rows at a time.
template <typename T>
void transposeNarrow(const T* from, T* to, Axis inner, Axis outer) {
  using simd::U8x16;
  using U64x2 = uint64_t __attribute__((vector_size(16)));
  constexpr size_t kColumns = 8 / sizeof(T);
  const size_t rows = outer.size & ~size_t{7};
  const size_t columns = inner.size & ~(kColumns - 1);
  for (size_t row = 0; row < rows; row += 8) {
    for (size_t column = 0; column < columns; column += kColumns) {
      U8x16 vectors[4];
      for (size_t i = 0; i < 4; ++i) {
        // Eight rows of a column fill a vector, or half of one.
        const T* first = from + (column + i * kColumns / 4) * inner.fromStride + row;
        vectors[i] = sizeof(T) == 2
                         ? simd::load<U8x16>(first)
                         : reinterpret_cast<U8x16>(U64x2{simd::load<uint64_t>(first),
                                                         simd::load<uint64_t>(first + inner.fromStride)});
      }
      // Each round of interleaving rotates the bits of an element's position by one.
      for (int round = 0; round < std::countr_zero(kColumns); ++round) {
        const U8x16 old[] = {vectors[0], vectors[1], vectors[2], vectors[3]};
        for (int i = 0; i < 4; ++i) vectors[i] = interleave<T>(old[i / 2], old[i / 2 + 2], i % 2 == 1);
      }
      for (size_t i = 0; i < 8; ++i)
        simd::store(to + (row + i) * outer.toStride + column, reinterpret_cast<U64x2>(vectors[i / 2])[i % 2]);
    }
  }
  copyEdges(from, to, inner, outer, rows, columns);
}

// Runs of at least 16 bytes, with strides in bytes. A call would take longer than a short one, such as the
// few channels of a pixel.
[[gnu::noinline]] void copyRuns(const std::byte* from, std::byte* to, size_t bytes, Axis runs) {
  PLATEAU_PLAIN_LOOP
  for (size_t run = 0; run < runs.size; ++run, from += runs.fromStride, to += runs.toStride) {
    if (bytes <= 32) {
      copyEnds<simd::U8x16>(from, to, bytes);
    } else if (bytes <= 256) {
      copyVectors(from, to, bytes);
    } else {
      copyBytes(from, to, bytes);
    }
  }
}

template <typename T>
void copyPlane(const std::byte* fromBytes, std::byte* toBytes, Axis inner, Axis outer) {
  const auto* from = reinterpret_cast<const T*>(fromBytes);
  auto* to = reinterpret_cast<T*>(toBytes);
  if (inner.toStride == 1 && inner.fromStride == 1 && inner.size * sizeof(T) >= 16) {
    return copyRuns(fromBytes, toBytes, inner.size * sizeof(T),
                    {outer.size, outer.fromStride * sizeof(T), outer.toStride * sizeof(T)});
  }
  if (inner.toStride == 1 && inner.fromStride == 0 && inner.size >= 4) {
    for (size_t row = 0; row < outer.size; ++row) {
      std::fill_n(to + row * outer.toStride, inner.size, T{from[row * outer.fromStride]});
    }
    return;
  }
  if constexpr (sizeof(T) == 4) {
    if (inner.toStride == 1 && outer.fromStride == 1) return transposeWords(from, to, inner, outer);
  } else if constexpr (sizeof(T) < 4) {
    if (inner.toStride == 1 && outer.fromStride == 1) return transposeNarrow(from, to, inner, outer);
  }
  copyElements(from, to, inner, outer);
}

// The axes of a copy, as planes of the first two.
struct Planes {
  const std::byte* from;
  std::byte* to;
  size_t size;
  const Axis* axes;
  int rank;
  decltype(&copyPlane<uint8_t>) copyOne;

  [[gnu::always_inline]] void copy(size_t plane, size_t fromOffset, size_t toOffset, Axis inner,
                                   Axis outer) const {
    for (int axis = 2; axis < rank; plane /= axes[axis++].size) {
      fromOffset += plane % axes[axis].size * axes[axis].fromStride;
      toOffset += plane % axes[axis].size * axes[axis].toStride;
    }
    copyOne(from + fromOffset * size, to + toOffset * size, inner, outer);
  }
};

constexpr size_t kTaskElements = 16384;

// Cuts each plane across its longer axis, into parts of whole cache lines.
[[gnu::noinline]] void copyOnAllThreads(const Planes& planes, size_t planeCount) {
  const int cut = planes.axes[1].size >= planes.axes[0].size ? 1 : 0;
  const Axis along = planes.axes[cut];
  const size_t width = planes.axes[1 - cut].size;
  const auto step = static_cast<size_t>(roundUp(ceilDiv(kTaskElements, width), 64));
  const size_t parts = (along.size - 1) / step + 1;
  parallelItems(static_cast<int>(planeCount * parts), std::min(step, along.size) * width, [&](int item, int) {
    const size_t first = item % parts * step;
    Axis part[] = {planes.axes[0], planes.axes[1]};
    part[cut].size = std::min(step, along.size - first);
    planes.copy(item / parts, first * along.fromStride, first * along.toStride, part[0], part[1]);
  });
}

}  // namespace

[[gnu::noinline]] void copyBytes(const std::byte* from, std::byte* to, size_t bytes) {
  // Below this, memory.copy's call out of wasm costs more than it saves.
  constexpr size_t kBulkBytes = 1536;
  if (bytes >= kBulkBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  if (bytes < 16) {
    if (bytes >= 8) return copyEnds<uint64_t>(from, to, bytes);
    if (bytes >= 4) return copyEnds<uint32_t>(from, to, bytes);
    if (bytes >= 2) return copyEnds<uint16_t>(from, to, bytes);
    if (bytes == 1) *to = *from;
    return;
  }
  if (bytes <= 32) return copyEnds<simd::U8x16>(from, to, bytes);
  copyVectors(from, to, bytes);
}

void reverseWords(uint32_t* words, size_t count) {
  uint32_t* end = words + count;
  PLATEAU_PLAIN_LOOP
  for (; end - words >= 8; words += 4, end -= 4) {
    const simd::F32x4 low = simd::load(words);
    const simd::F32x4 high = simd::load(end - 4);
    simd::store(words, __builtin_shufflevector(high, high, 3, 2, 1, 0));
    simd::store(end - 4, __builtin_shufflevector(low, low, 3, 2, 1, 0));
  }
  PLATEAU_PLAIN_LOOP
  for (; end - words >= 2; ++words) std::swap(*words, *--end);
}

void normalizeBools(uint8_t* bytes, int count) {
  PLATEAU_VECTOR_LOOP
  for (int i = 0; i < count; ++i) bytes[i] = std::min<uint8_t>(bytes[i], 1);
}

void fill(std::byte* to, size_t count, const std::byte* element, int size) {
  const auto repeat = [&]<typename T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    std::fill_n(reinterpret_cast<T*>(to), count, value);
  };
  if (size == 8) return repeat(uint64_t{});
  if (size == 4) return repeat(uint32_t{});
  if (size == 2) return repeat(uint16_t{});
  repeat(uint8_t{});
}

void copy(const Tensor& from, const Tensor& to) {
  if (to.count() == 0) return;
  if (isEncoded(from.type) || isEncoded(to.type)) return copyConverting(from, to);
  if (kSubByteTypes.contains(to.type)) {
    std::memcpy(to.data, from.data, to.bytes());
    return;
  }
  Axis axes[limits::kRank];
  const int rank = simplifyAxes(from, to, axes);
  // The plane's second axis is the source's innermost, so that both sides stay in cache.
  for (int axis = 2; axis < rank && axes[0].fromStride > 1; ++axis) {
    if (axes[axis].fromStride == 1) std::swap(axes[1], axes[axis]);
  }
  // A tiny plane would cost more to find than to copy.
  if (rank > 2 && axes[0].size * axes[1].size < 16 && axes[2].size > axes[1].size)
    std::swap(axes[1], axes[2]);
  const size_t size = elementSize(to.type);
  Planes planes{from.data, to.data, size, axes, rank, copyPlane<uint8_t>};
  if (size == 2) planes.copyOne = copyPlane<uint16_t>;
  if (size == 4) planes.copyOne = copyPlane<uint32_t>;
  if (size == 8) planes.copyOne = copyPlane<uint64_t>;

  size_t count = 1;
  for (int axis = 2; axis < rank; ++axis) count *= axes[axis].size;
  if (count * axes[0].size * axes[1].size >= 4 * kTaskElements && threadCount() > 1)
    return copyOnAllThreads(planes, count);
  for (size_t plane = 0; plane < count; ++plane) planes.copy(plane, 0, 0, axes[0], axes[1]);
}

}  // namespace plateau::kernels
