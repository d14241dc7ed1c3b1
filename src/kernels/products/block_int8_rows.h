#pragma once

#include <array>
#include <utility>

#include "kernels/products/block_int8_words.h"

// The part of block_int8.cpp for rows that do not fill a tile. They use each weight once, so they read the
// panels as those are packed. This is most of a decoder's time.
namespace plateau::kernels::int8_words {

// Rounded rows, one after another, and where their results go.
struct SingleRows {
  const uint32_t* a;
  int count;
  float* c;
  int cStride;
};

// For groups of kUnits units. It reads kStreams distant runs of panels side by side.
template <typename Dot, bool kHasZeros, int kUnits, int kStreams>
class RowKernel {
 public:
  // The panels from `first` up to `end` of each stream. A stream is `streamPanels` long.
  [[gnu::noinline]] static void multiply(const SingleRows rows, const PackedMatrix& b, const Groups groups,
                                         int streamPanels, int first, int end) {
    const auto rowWords = static_cast<size_t>(groups.words());
    PLATEAU_PLAIN_LOOP
    for (int panel = first; panel < end; ++panel) {
      const auto columnOf = [&](int stream) { return (panel + stream * streamPanels) * kPanelWidth; };
      // A stream that has run out repeats the first one, and its sums are dropped.
      int panels[kStreams];
      for (int i = 0; i < kStreams; ++i)
        panels[i] = columnOf(i) < b.columns ? panel + i * streamPanels : panel;
      PLATEAU_PLAIN_LOOP
      for (int row = 0; row < rows.count; ++row) {
        const auto totals =
            multiplyPanels(rows.a + row * rowWords, b, groups, panels, std::make_index_sequence<kStreams>());
#pragma unroll
        for (int i = 0; i < kStreams; ++i) {
          if (columnOf(i) < b.columns)
            storeSums(totals[i], b.columns - columnOf(i), rows.c + row * rows.cStride + columnOf(i));
        }
      }
    }
  }

 private:
  using Sums = GroupSums<Dot, 1, kHasZeros>;

  // One row times one panel of each stream.
  template <size_t... kStream>
  [[gnu::always_inline]] static std::array<Lanes, kStreams> multiplyPanels(
      const uint32_t* a, const PackedMatrix& b, const Groups& groups, const int* panels,
      std::index_sequence<kStream...> /*streams*/) {
    std::array<Lanes, kStreams> totals{};
    const uint32_t* codes[] = {codesOfPanel(b, panels[kStream])...};
    PLATEAU_PLAIN_LOOP
    for (int first = 0; first < b.blocks; first += BlockParameters::kMostBlocks) {
      const BlockParameters parameters[] = {{b, panels[kStream], first}...};
      const float* const scales[] = {parameters[kStream].scales...};
      const typename Dot::Masks masks;
      forEachGroup(groups, first, [&] [[gnu::always_inline]] (int block) {
        Sums sums[] = {(static_cast<void>(kStream), Sums(a))...};
        a += 2;
        addGroup(a, codes, masks, sums);
#pragma unroll
        for (int i = 0; i < kStreams; ++i)
          totals[i] +=
              sums[i].scaled(0, Lanes::at(scales[i] + block * kPanelWidth), parameters[i].zerosOf(block));
      });
    }
    return totals;
  }

  // Moves `a` and `codes` past the group.
  [[gnu::always_inline]] static void addGroup(const uint32_t*& a, const uint32_t** codes,
                                              const typename Dot::Masks& masks, Sums* sums) {
    // With several streams, unrolling at times halves the speed at which they are fetched.
    constexpr int kAtOnce = kStreams == 1 ? kUnits : 1;
    const uint32_t* const end = a + kUnits * Dot::kWords;
    PLATEAU_PLAIN_LOOP
    do {
#pragma unroll
      for (int i = 0; i < kStreams; ++i) {
#pragma unroll
        for (int unit = 0; unit < kAtOnce; ++unit) {
          const auto left = simd::load<U32x4>(codes[i] + unit * kPanelWidth);
          const auto right = simd::load<U32x4>(codes[i] + unit * kPanelWidth + 4);
#pragma unroll
          for (int word = 0; word < Dot::kWords; ++word)
            sums[i].add(a + unit * Dot::kWords + word, Dot::codes(left, word, masks),
                        Dot::codes(right, word, masks));
        }
        simd::pin(codes[i] += kAtOnce * kPanelWidth);
      }
      simd::pin(a += kAtOnce * Dot::kWords);
    } while (kAtOnce < kUnits && a != end);
  }
};

template <typename Dot, int kUnits, int kStreams>
void multiplyInStreams(const SingleRows& rows, const PackedMatrix& b, const Groups& groups) {
  constexpr int64_t kLeastTaskProducts = 64 * 1024;
  const auto kernel = b.zeros.data != nullptr ? RowKernel<Dot, true, kUnits, kStreams>::multiply
                                              : RowKernel<Dot, false, kUnits, kStreams>::multiply;
  const auto streamPanels = static_cast<int>(ceilDiv(b.columns, kStreams * kPanelWidth));
  parallelShares(streamPanels, int64_t{rows.count} * b.depth * b.columns / kLeastTaskProducts,
                 [&](int first, int end) { kernel(rows, b, groups, streamPanels, first, end); });
}

template <typename Dot>
void multiplyRows(const SingleRows& rows, const PackedMatrix& b, const Groups& groups) {
  // More streams keep more prefetches in flight, which the older processors that multiply in pairs need. A
  // newer one fetches fastest along one.
  constexpr int kStreams = std::is_same_v<Dot, SumsOfTwo> ? 4 : 1;
  if (groups.size == 4 * kUnitRows) return multiplyInStreams<Dot, 4, kStreams>(rows, b, groups);
  multiplyInStreams<Dot, 2, 1>(rows, b, groups);
}

}  // namespace plateau::kernels::int8_words
