#include "kernels/reduction/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// Up to this k, the best so far are kept in order.
constexpr int kMostInserted = 32;
constexpr int kFew = 4;
constexpr int kShortLine = 64;

// One integer that is smaller for the better element: its value in the high half, and then its position.
[[gnu::always_inline]] inline uint64_t rankOf(float value, int index, bool largest) {
  // Adding zero gives both zeros the same bits.
  const auto bits = std::bit_cast<int32_t>(value + 0.0F);
  const uint32_t ascending = std::isnan(value) ? UINT32_MAX : bits ^ ((bits >> 31) | INT32_MIN);
  return uint64_t{largest ? ~ascending : ascending} << 32 | static_cast<uint32_t>(index);
}

int indexOf(uint64_t rank) { return static_cast<int>(rank & UINT32_MAX); }

// A bit for each of sixteen elements that may be better than `worst`. On a long line there are nearly always
// none.
[[gnu::always_inline]] inline unsigned contendersAmong(const float* sixteen, int stride, float worst,
                                                       bool largest) {
  const simd::F32x4 bound = simd::splat(worst);
  simd::I32x4 noBetter[4];
  for (int i = 0; i < 4; ++i) {
    const float* four = sixteen + 4 * i * stride;
    const simd::F32x4 x = stride == 1
                              ? simd::load(four)
                              : simd::F32x4{four[0], four[stride], four[2 * stride], four[3 * stride]};
    noBetter[i] = largest ? x <= bound : x >= bound;
  }
  if (simd::laneBits(noBetter[0] & noBetter[1] & noBetter[2] & noBetter[3]) == 15) return 0;
  unsigned bits = 0;
  for (int i = 0; i < 4; ++i) bits |= simd::laneBits(~noBetter[i]) << 4 * i;
  return bits;
}

// A radix sort, a byte at a time, since a comparison sort mispredicts half of its branches.
void sortRanks(uint64_t* ranks, int count, uint64_t* spare) {
  constexpr int kLeastForRadix = 64;
  if (count < kLeastForRadix) {
    for (uint64_t* next = ranks; next != ranks + count; ++next) {
      PLATEAU_PLAIN_LOOP
      for (uint64_t* at = next; at != ranks && at[0] < at[-1]; --at) std::swap(at[0], at[-1]);
    }
    return;
  }
  uint64_t differing = 0;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < count; ++i) differing |= ranks[i] ^ ranks[0];
  uint64_t* from = ranks;
  PLATEAU_PLAIN_LOOP
  for (int shift = 0; shift < 64; shift += 8) {
    const auto digit = [shift](uint64_t rank) { return static_cast<uint8_t>(rank >> shift); };
    if (digit(differing) == 0) continue;
    int starts[256] = {};
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) ++starts[digit(from[i])];
    std::exclusive_scan(starts, starts + 256, starts, 0);
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < count; ++i) spare[starts[digit(from[i])]++] = from[i];
    std::swap(from, spare);
  }
  if (from != ranks) std::copy_n(from, count, ranks);
}

// A few of a short line, as a router of experts picks them. The best stay in registers, and nothing branches.
void rankFew(const TopK& top, const float* line, uint64_t* ranks) {
  uint64_t best[kFew] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
  PLATEAU_PLAIN_LOOP
  for (int index = 0; index < top.length; ++index) {
    uint64_t carried = rankOf(line[index * top.stride], index, top.largest);
    for (uint64_t& held : best) carried = std::max(std::exchange(held, std::min(held, carried)), carried);
  }
  for (int i = 0; i < kFew; ++i) {
    if (i < top.k) ranks[i] = best[i];
  }
}

// Leaves the ranks of the best k at the start of `work`, in order.
void rankAny(const TopK& top, const float* line, uint64_t* work) {
  const auto [length, stride, k, largest] = top;
  const bool inserts = k <= kMostInserted;
  // Only an element that ranks below this can be among the best.
  uint64_t limit = UINT64_MAX;
  int count = 0;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; inserts && i < k; ++i) work[i] = limit;
  for (int first = 0, size = 0; first < length; first += size) {
    size = std::min(16, length - first);
    unsigned contenders = (1U << size) - 1;
    if (size == 16 && limit != UINT64_MAX)
      contenders = contendersAmong(line + first * stride, stride, line[indexOf(limit) * stride], largest);
    if (contenders == 0) continue;
    PLATEAU_PLAIN_LOOP
    for (; contenders != 0; contenders &= contenders - 1) {
      const int index = first + std::countr_zero(contenders);
      const uint64_t rank = rankOf(line[index * stride], index, largest);
      if (rank >= limit) continue;
      if (inserts) {
        uint64_t carried = rank;
        PLATEAU_PLAIN_LOOP
        for (int place = 0; place < k; ++place) {
          const uint64_t held = work[place];
          work[place] = std::min(held, carried);
          carried = std::max(held, carried);
        }
        continue;
      }
      // Candidates are gathered until there are 2k, and then the worse half is dropped.
      work[count++] = rank;
      if (count - k < k) continue;
      std::nth_element(work, work + k - 1, work + count);
      count = k;
      limit = work[k - 1];
    }
    // Not after every element: among the first few, a branch on the limit would be hard to predict.
    if (inserts) limit = work[k - 1];
  }
  if (!inserts) {
    std::nth_element(work, work + k, work + count);
    sortRanks(work, k, work + k);
  }
}

}  // namespace

void topK(const TopK& top, const float* line, uint64_t* work, float* values, int64_t* indices) {
  const auto [length, stride, k, largest] = top;
  if (k <= kFew && length <= kShortLine) {
    rankFew(top, line, work);
  } else {
    rankAny(top, line, work);
  }
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < k; ++i) {
    values[i * stride] = line[indexOf(work[i]) * stride];
    if (indices != nullptr) indices[i * stride] = indexOf(work[i]);
  }
}

}  // namespace plateau::kernels
