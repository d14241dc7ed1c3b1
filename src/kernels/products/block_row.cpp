// One row of floats times weights in blocks of 4 or 8 bits. For a few rows, reading the codes again for each
// costs less than unpacking them to floats.
#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "kernels/products/block_parameters.h"
#include "kernels/products/product_kernels.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I16x8;
using simd::I32x4;
using simd::U32x4;

constexpr int kFewRows = 3;
// The columns of one task.
constexpr int kStripColumns = 64;
// 255 * 32767 times this still fits an int32.
constexpr int kMostRoundedBlock = 256;
// Adding this to a small float rounds it to an integer, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;

// A block's sums with a row of floats. To save shifts, a code is masked where it lies in its 16 bits, which
// leaves it 1, 16, 256 or 4096 times too large. The row's element was divided by as much beforehand.
template <int kBits>
class FloatSums {
 public:
  static constexpr int kPerHalf = 16 / kBits;
  static constexpr int kMasks = kPerHalf;
  static constexpr uint32_t kMask = (1U << kBits) - 1;

  [[gnu::always_inline]] void add(U32x4 left, U32x4 right, const U32x4* masks, const float* a) {
#pragma unroll
    for (int i = 0; i < 2 * kPerHalf; ++i) {
      if (i == kPerHalf) {
        left >>= 16;
        right >>= 16;
      }
      const F32x4 value = simd::splat(a[i]);
      const auto addTo = [&](F32x4& sum, U32x4 codes) {
        sum =
            simd::multiplyAdd(simd::toFloats(reinterpret_cast<I32x4>(codes & masks[i % kMasks])), value, sum);
        simd::pin(sum);
      };
      addTo(sums_[i % 2].left, left);
      addTo(sums_[i % 2].right, right);
    }
  }

  Lanes total(float /*step*/) const {
    return {sums_[0].left + sums_[1].left, sums_[0].right + sums_[1].right};
  }

 private:
  Lanes sums_[2] = {};
};

// A block's sums with a row of 16-bit integers. One instruction multiplies two codes, which lie at the same
// place in the two halves of a unit. A byte's upper code is masked without a shift, so those codes have sums
// of their own, which are 16 times too large.
template <int kBits>
class IntegerSums {
 public:
  static constexpr int kMasks = 8 / kBits;
  static constexpr uint32_t kMask = ((1U << kBits) - 1) * 0x10001;

  [[gnu::always_inline]] void add(U32x4 left, U32x4 right, const U32x4* masks, const int16_t* a) {
#pragma unroll
    for (int i = 0; i < 2 * kMasks; ++i) {
      if (i == kMasks) {
        left >>= 8;
        right >>= 8;
      }
      const I16x8 pair = simd::loadPair(a + 2 * i);
      const auto addTo = [&](I32x4& sum, U32x4 codes) {
        sum += simd::dotPairs(reinterpret_cast<I16x8>(codes & masks[i % kMasks]), pair);
        simd::pin(sum);
      };
      addTo(left_[i % kMasks], left);
      addTo(right_[i % kMasks], right);
    }
  }

  Lanes total(float step) const {
    return {simd::toFloats(left_[0] + (left_[1] >> 4)) * step,
            simd::toFloats(right_[0] + (right_[1] >> 4)) * step};
  }

 private:
  I32x4 left_[2] = {};
  I32x4 right_[2] = {};
};

F32x4 loadUpTo(const float* from, int count) {
  return count >= 4 ? simd::load(from) : count > 0 ? simd::loadFirst(from, count) : F32x4{};
}

// The row in the form that its kernel reads.
class BlockRow {
 public:
  BlockRow(const float* row, const PackedMatrix& b, bool isRounded, float* scratch);

  // Adds the product with some blocks of a panel, from `firstBlock`, to its kPanelWidth sums.
  void addProduct(const uint32_t* panel, int firstBlock, const BlockParameters& parameters,
                  float* sums) const {
    (this->*kernel_)(panel, firstBlock, parameters, sums);
  }

 private:
  struct Block {
    float sum;   // Of the row's elements, which the zero point multiplies.
    float step;  // What 1 stands for, if the row is rounded.
  };

  template <int kBits, bool kIsRounded>
  void multiply(const uint32_t* panel, int firstBlock, const BlockParameters& parameters, float* sums) const;

  void (BlockRow::*kernel_)(const uint32_t*, int, const BlockParameters&, float*) const;
  int units_;
  int blockUnits_;
  // Floats or 16-bit integers, filled up with zeros to a whole unit.
  float* values_;
  Block* blocks_;
};

BlockRow::BlockRow(const float* row, const PackedMatrix& b, bool isRounded, float* scratch)
    : units_((b.depth - 1) / (32 / b.format->elementBits) + 1),
      blockUnits_(b.blockSize / (32 / b.format->elementBits)),
      values_(scratch),
      blocks_(reinterpret_cast<Block*>(scratch + roundUp(b.depth, 8))) {
  const bool hasNibbles = b.format->elementBits == 4;
  kernel_ = isRounded ? (hasNibbles ? &BlockRow::multiply<4, true> : &BlockRow::multiply<8, true>)
                      : (hasNibbles ? &BlockRow::multiply<4, false> : &BlockRow::multiply<8, false>);
  const F32x4 places = hasNibbles ? F32x4{1, 0x1p-4F, 0x1p-8F, 0x1p-12F} : F32x4{1, 0x1p-8F, 1, 0x1p-8F};
  for (int block = 0; block < b.blocks; ++block) {
    const int first = block * b.blockSize;
    const int count = std::min(b.blockSize, b.depth - first);
    F32x4 largest = simd::splat(0x1p-100F);
    PLATEAU_PLAIN_LOOP
    for (int k = 0; isRounded && k < count; k += 4) {
      largest = simd::max(largest, simd::abs(loadUpTo(row + first + k, count - k)));
    }
    const float step = std::max(std::max(largest[0], largest[1]), std::max(largest[2], largest[3])) / 32767;
    F32x4 sum{};
    PLATEAU_PLAIN_LOOP
    for (int k = 0; k < count; k += 8) {
      F32x4 low = loadUpTo(row + first + k, count - k);
      F32x4 high = loadUpTo(row + first + k + 4, count - k - 4);
      if (!isRounded) {
        simd::store(values_ + first + k, low * places);
        simd::store(values_ + first + k + 4, high * places);
        sum += low + high;
        continue;
      }
      // The low 16 bits of each lane are now the integer. NaN reaches the result through the sum.
      low = low / step + kRounder;
      high = high / step + kRounder;
      sum += (low - kRounder) + (high - kRounder);
      const auto x = reinterpret_cast<I16x8>(low);
      const auto y = reinterpret_cast<I16x8>(high);
      simd::store(reinterpret_cast<int16_t*>(values_) + first + k,
                  hasNibbles ? __builtin_shufflevector(x, y, 0, 8, 2, 10, 4, 12, 6, 14)
                             : __builtin_shufflevector(x, y, 0, 4, 2, 6, 8, 12, 10, 14));
    }
    blocks_[block] = {simd::sumLanes(sum) * (isRounded ? step : 1), step};
  }
}

template <int kBits, bool kIsRounded>
void BlockRow::multiply(const uint32_t* panel, int firstBlock, const BlockParameters& parameters,
                        float* sums) const {
  using Sums = std::conditional_t<kIsRounded, IntegerSums<kBits>, FloatSums<kBits>>;
  using Element = std::conditional_t<kIsRounded, int16_t, float>;
  constexpr int kPerUnit = 32 / kBits;
  // Volatile, so that the masks stay in registers: engines rebuild a constant vector at every use.
  const volatile uint32_t lowest = Sums::kMask;
  U32x4 masks[Sums::kMasks];
  for (int i = 0; i < Sums::kMasks; ++i) {
    masks[i] = U32x4{} + (lowest << (i * kBits));
    simd::pin(masks[i]);
  }
  const int firstUnit = firstBlock * blockUnits_;
  const uint32_t* codes = panel + firstUnit * kPanelWidth;
  const uint32_t* panelEnd = panel + units_ * kPanelWidth;
  const Element* a = reinterpret_cast<const Element*>(values_) + firstUnit * kPerUnit;
  const int blockWords = std::min(blockUnits_, units_) * kPanelWidth;
  const float* scales = parameters.scales;
  const float* zeros = parameters.zeros;
  const int zeroStep = parameters.zeroStep;
  Lanes total = Lanes::at(sums);
  for (const Block *block = blocks_ + firstBlock, *last = block + parameters.blocks; block != last; ++block) {
    Sums partial;
    const uint32_t* end = codes + std::min<std::ptrdiff_t>(blockWords, panelEnd - codes);
    PLATEAU_PLAIN_LOOP
    do {
      partial.add(simd::load<U32x4>(codes), simd::load<U32x4>(codes + 4), masks, a);
      codes += kPanelWidth;
      a += kPerUnit;
      simd::pin(codes);
      simd::pin(a);
    } while (codes != end);
    const auto [left, right] = partial.total(block->step);
    total.left += (left - simd::load(zeros) * block->sum) * simd::load(scales);
    total.right += (right - simd::load(zeros + 4) * block->sum) * simd::load(scales + 4);
    scales += kPanelWidth;
    zeros += zeroStep;
  }
  simd::store(sums, total.left);
  simd::store(sums + 4, total.right);
}

[[gnu::noinline]] void multiplyRows(const Gemm& product, const PackedMatrix& b, bool isRounded,
                                    std::byte* scratch) {
  const auto strips = static_cast<int>(ceilDiv(product.columns, kStripColumns));
  for (size_t row = 0; row < static_cast<size_t>(product.rows); ++row) {
    const BlockRow values(product.a + row * product.aStride, b, isRounded, reinterpret_cast<float*>(scratch));
    parallelItems(strips, int64_t{product.depth} * kStripColumns / 4, [&](int strip, int) {
      const int first = strip * kStripColumns;
      const int count = std::min(kStripColumns, product.columns - first);
      float sums[kStripColumns] = {};
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; i += kPanelWidth) {
        const int panel = (first + i) / kPanelWidth;
        for (int block = 0; block < b.blocks; block += BlockParameters::kMostBlocks)
          values.addProduct(codesOfPanel(b, panel), block, BlockParameters(b, panel, block), sums + i);
      }
      if (const float* bias = product.epilogue.bias) addTo(sums, bias + first, count);
      activate(product.epilogue.activation, sums, product.c + row * product.cStride + first, count);
    });
  }
}

// The row, and two floats for each block.
int64_t scratchBytes(const PackedMatrix& b, int64_t /*rows*/) { return 2 * roundUp(b.depth, 8) * 4; }

}  // namespace

const FloatKernel kFloatRowKernel{
    .needs = {.mostRows = kFewRows},
    .scratchBytes = scratchBytes,
    .multiply = [](const Gemm& product, const PackedMatrix& b, std::byte* scratch) {
      multiplyRows(product, b, false, scratch);
    }};

const FloatKernel kInt16RowKernel{
    .needs = {.mostRows = kFewRows, .rounding = Rounding::Int16},
    .suits = [](const PackedMatrix& b) { return b.blockSize <= kMostRoundedBlock; },
    .scratchBytes = scratchBytes,
    .multiply = [](const Gemm& product, const PackedMatrix& b,
                   std::byte* scratch) { multiplyRows(product, b, true, scratch); }};

}  // namespace plateau::kernels
