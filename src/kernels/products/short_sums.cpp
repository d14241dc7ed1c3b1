#include "kernels/products/short_sums.h"

#include <algorithm>

#include "kernels/products/integer_tile.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels::short_sums {

using namespace integer_tile;
using simd::I16x8;
using simd::I32x4;
using simd::U16x8;
using simd::U32x4;
using simd::U8x16;

namespace {

// Lanes wrap, so they are unsigned.
[[gnu::always_inline]] inline U16x8 multiplyPairs(U32x4 weights, U32x4 codes) {
  return reinterpret_cast<U16x8>(simd::dotBytePairs(weights, codes));
}

[[gnu::always_inline]] inline I32x4 widened(U16x8 sums) {
  return simd::addPairs(reinterpret_cast<I16x8>(sums));
}

}  // namespace

Distances measureTile(const uint8_t* tile, int steps, int centre) {
  const U8x16 centres = U8x16{} + static_cast<uint8_t>(centre);
  const U32x4 ones = simd::constant<0x01010101U>();
  U16x8 largest[kLengths] = {};
  // The first four rows, and the last four.
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < 2; ++row) {
    const uint8_t* at = tile + row * kStep;
    U16x8 totals[kLengths] = {};
    PLATEAU_PLAIN_LOOP
    for (int piece = 0; piece * kLeastSteps < steps; ++piece) {
      U16x8 total{};
      for (int step = 0; step < kLeastSteps; ++step, at += kTileStepBytes) {
        const auto codes = simd::load<U8x16>(at);
        const U8x16 distances =
            __builtin_elementwise_max(codes, centres) - __builtin_elementwise_min(codes, centres);
        total += multiplyPairs(ones, reinterpret_cast<U32x4>(distances));
      }
      for (int length = 0; length < kLengths; ++length) {
        totals[length] = piece % (1 << length) == 0 ? total : totals[length] + total;
        largest[length] = __builtin_elementwise_max(largest[length], totals[length]);
      }
    }
  }
  Distances result{};
  for (int length = 0; length < kLengths; ++length)
    result.largest[length] = __builtin_reduce_max(largest[length]);
  return result;
}

Panel::Panel(const int8_t* weights, int steps, int centre, int16_t* scratch, int32_t* columnSums)
    : weights_(weights), steps_(steps), centreSums_(scratch) {
  using I8x16 = int8_t __attribute__((vector_size(16)));
  const U32x4 ones = simd::constant<0x01010101U>();
  const U16x8 centres = U16x8{} + static_cast<uint16_t>(centre);
  I8x16 lowest{};
  I8x16 highest{};
  U16x8 running[2] = {};
  I32x4 totals[2] = {};
  PLATEAU_PLAIN_LOOP
  for (const int8_t* const end = weights + steps * kPanelStepBytes;; scratch += 2 * kPanelWidth) {
    for (int half = 0; half < 2; ++half) simd::store(scratch + half * kPanelWidth, running[half] * centres);
    if (weights == end) break;
    U16x8 piece[2] = {};
    for (int step = 0; step < kLeastSteps && weights != end; ++step) {
      simd::pin(weights);
      for (int half = 0; half < 2; ++half) {
        const auto unit = simd::load<I8x16>(weights + 16 * half);
        lowest = __builtin_elementwise_min(lowest, unit);
        highest = __builtin_elementwise_max(highest, unit);
        piece[half] += multiplyPairs(reinterpret_cast<U32x4>(unit), ones);
      }
      weights += kPanelStepBytes;
    }
    for (int half = 0; half < 2; ++half) {
      running[half] += piece[half];
      totals[half] += widened(piece[half]);
    }
  }
  for (int half = 0; half < 2; ++half) simd::store(columnSums + 4 * half, totals[half]);
  largestWeight_ = __builtin_reduce_max(
      __builtin_elementwise_max(-reinterpret_cast<U8x16>(lowest), reinterpret_cast<U8x16>(highest)));
}

[[gnu::noinline]] bool Panel::multiply(const uint8_t* tile, const Distances& distances, int32_t* sums) const {
  int safeLengths = 0;
  for (const int distance : distances.largest) safeLengths += distance * largestWeight_ <= INT16_MAX ? 1 : 0;
  if (safeLengths == 0) return false;
  const int stretchBytes = (kLeastSteps * kPanelStepBytes) << (safeLengths - 1);

  I32x4 zero{};
  simd::pin(zero);
  simd::pin(sums);
  for (int i = 0; i < 2 * kTileRows; ++i) simd::store(sums + i / 2 * kSumsStride + i % 2 * 4, zero);
  const int8_t* b = weights_;
  const int16_t* before = centreSums_;
  PLATEAU_PLAIN_LOOP
  for (const int8_t* const last = b + steps_ * kPanelStepBytes; b != last;) {
    const int bytes = std::min<int>(stretchBytes, static_cast<int>(last - b));
    const int8_t* const end = b + bytes;
    constexpr unsigned kPieceBytes = kLeastSteps * kPanelStepBytes;
    const int16_t* after = before + (bytes + kPieceBytes - 1) / kPieceBytes * 2 * kPanelWidth;
    U16x8 partial[kTileRows][2];
    for (int half = 0; half < 2; ++half) {
      const U16x8 start =
          simd::load<U16x8>(before + half * kPanelWidth) - simd::load<U16x8>(after + half * kPanelWidth);
      for (auto& row : partial) row[half] = start;
    }
    before = after;
    PLATEAU_PLAIN_LOOP
    do {
      const U32x4 units[] = {simd::load<U32x4>(b), simd::load<U32x4>(b + 16)};
#pragma unroll
      for (int row = 0; row < kTileRows; ++row) {
        const U32x4 word = simd::loadWord(tile + row * kStep);
        for (int half = 0; half < 2; ++half)
          simd::pin(partial[row][half] += multiplyPairs(units[half], word));
      }
      simd::pin(tile += kTileStepBytes);
      simd::pin(b += kPanelStepBytes);
    } while (b != end);
    simd::pin(sums);
#pragma unroll
    for (int i = 0; i < 2 * kTileRows; ++i) {
      int32_t* sum = sums + i / 2 * kSumsStride + i % 2 * 4;
      simd::store(sum, simd::load<I32x4>(sum) + widened(partial[i / 2][i % 2]));
    }
  }
  return true;
}

}  // namespace plateau::kernels::short_sums
