#include "kernels/products/byte_rows.h"

#include <cstddef>

#include "kernels/simd/simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::U8x16;

// May write 15 more.
[[gnu::always_inline]] inline void fillRun(int count, U8x16 value, uint8_t* to) {
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; i += 16) simd::store(to + i, value);
}

// A run's last piece overlaps the one before, so that it is read whole.
template <typename Piece>
[[gnu::always_inline]] inline void copyPieces(const uint8_t* from, int count, Piece flip, uint8_t* to) {
  constexpr int kSize = sizeof(Piece);
  const int last = count - kSize;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < last; i += kSize) simd::store<Piece>(to + i, simd::load<Piece>(from + i) ^ flip);
  simd::store<Piece>(to + last, simd::load<Piece>(from + last) ^ flip);
}

// `flip` is toggled in every byte.
[[gnu::always_inline]] inline void copyRun(const uint8_t* from, int count, uint8_t flip, uint8_t* to) {
  if (count >= 16) return copyPieces<U8x16>(from, count, U8x16{} + flip, to);
  if (count >= 4) return copyPieces<uint32_t>(from, count, flip * 0x01010101U, to);
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) to[i] = from[i] ^ flip;
}

}  // namespace

int gatherRow(const ByteRows& a, int row, int depth, uint8_t* to) {
  // A signed code with its top bit flipped is an unsigned one, 128 larger.
  const uint8_t flip = a.isSigned ? 128 : 0;
  const auto zero = static_cast<uint8_t>((a.rowZeros != nullptr ? a.rowZeros[row] : a.zero) ^ flip);
  const U8x16 zeros = U8x16{} + zero;
  if (a.window == nullptr) {
    copyRun(a.data + static_cast<size_t>(row) * a.stride, depth, flip, to);
    simd::store(to + depth, zeros);
    return zero;
  }
  const auto [deep, high, wide] = *a.window;
  const int channels = depth / a.window->taps();
  const int x = row % wide.output;
  const int y = row / wide.output % high.output;
  const int slice = row / wide.output / high.output;
  const int firstTap = wide.firstTap(x);
  const int inside = wide.endTap(x) - firstTap;
  const bool isOneRun = wide.dilation == 1 && channels == a.stride;
  for (int kz = 0; kz < deep.kernel; ++kz) {
    for (int ky = 0; ky < high.kernel; ++ky, to += wide.kernel * channels) {
      const int atZ = deep.origin(slice % deep.output) + kz * deep.dilation;
      const int atY = high.origin(y) + ky * high.dilation;
      const bool hasPixels = deep.contains(atZ) && high.contains(atY) && inside > 0;
      if (!hasPixels || inside < wide.kernel) fillRun(wide.kernel * channels, zeros, to);
      if (!hasPixels) continue;
      const int line = (slice / deep.output * deep.input + atZ) * high.input + atY;
      for (int tap = firstTap; tap < firstTap + inside; tap += isOneRun ? inside : 1) {
        const int pixel = line * wide.input + (wide.origin(x) + tap * wide.dilation);
        copyRun(a.data + static_cast<size_t>(pixel) * a.stride, isOneRun ? inside * channels : channels, flip,
                to + tap * channels);
      }
    }
  }
  simd::store(to, zeros);
  return zero;
}

}  // namespace plateau::kernels
