#include "kernels/movement/copy.h"

#include <algorithm>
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
  std::memcpy(to, from, sizeof(Word));
  std::memcpy(to + bytes - sizeof(Word), from + bytes - sizeof(Word), sizeof(Word));
}

template <typename T>
void copyElements(const T* from, T* to, Axis inner, Axis outer) {
  for (size_t row = 0; row < outer.size; ++row, from += outer.fromStride, to += outer.toStride) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < inner.size; ++i) to[i * inner.toStride] = from[i * inner.fromStride];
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
  if (columns < inner.size) {
    copyElements(from + columns * inner.fromStride, to + columns, {inner.size - columns, inner.fromStride, 1},
                 {rows, 1, outer.toStride});
  }
  copyElements(from + rows, to + rows * outer.toStride, inner, {outer.size - rows, 1, outer.toStride});
}

template <typename T>
void copyPlane(const std::byte* fromBytes, std::byte* toBytes, Axis inner, Axis outer) {
  const auto* from = reinterpret_cast<const T*>(fromBytes);
  auto* to = reinterpret_cast<T*>(toBytes);
  if (inner.toStride == 1 && inner.fromStride == 1 && inner.size * sizeof(T) >= 16) {
    for (size_t row = 0; row < outer.size; ++row) {
      copyBytes(fromBytes + row * outer.fromStride * sizeof(T), toBytes + row * outer.toStride * sizeof(T),
                inner.size * sizeof(T));
    }
    return;
  }
  if (inner.toStride == 1 && inner.fromStride == 0) {
    for (size_t row = 0; row < outer.size; ++row) {
      std::fill_n(to + row * outer.toStride, inner.size, T{from[row * outer.fromStride]});
    }
    return;
  }
  if constexpr (sizeof(T) == 4) {
    if (inner.toStride == 1 && outer.fromStride == 1) return transposeWords(from, to, inner, outer);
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

void copyBytes(const std::byte* from, std::byte* to, size_t bytes) {
  // Below this, memory.copy's call out of wasm costs more than it saves.
  constexpr size_t kBulkBytes = 512;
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
#pragma clang loop unroll(disable)
  for (size_t at = 0; at + 16 < bytes; at += 16) {
    simd::store(to + at, simd::load(from + at));
    asm volatile("" ::: "memory");  // Keeps the compiler from making this loop a memory.copy.
  }
  simd::store(to + bytes - 16, simd::load(from + bytes - 16));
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
