// Any number of rows times weights in 4-bit blocks, with each block of a row rounded to 8-bit integers.
//
// The sums of a group, which is a block or 32 elements of one, are exact integers. They become floats and are
// scaled and added up in one fixed order, with no fused multiply-add. So every kernel here gives the same
// bits, on every engine and for any number of rows.
#include <algorithm>
#include <cstddef>

#include "kernels/products/block_int8_rows.h"
#include "kernels/products/block_int8_words.h"
#include "kernels/products/block_parameters.h"
#include "kernels/products/product_kernels.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using namespace int8_words;

// Ten sums, two vectors of B, one of A and a product fill x86's registers.
constexpr int kTileRows = 5;
// Rows are rounded a band at a time. A task is the band times a strip of columns.
constexpr int kBandRows = 26 * kTileRows;
constexpr int kStripColumns = 4 * kPanelWidth;

template <typename Dot>
[[gnu::noinline]] void unpackPanel(const PackedMatrix& b, const Groups& groups, int panel, uint32_t* to) {
  const typename Dot::Masks masks;
  const uint32_t* codes = codesOfPanel(b, panel);
  const int groupWords = groups.size / kUnitRows * kPanelWidth;
  for (int first = 0; first < b.blocks; first += BlockParameters::kMostBlocks) {
    const BlockParameters parameters(b, panel, first);
    forEachGroup(groups, first, [&](int block) {
      const float* scales = parameters.scalesOf(block);
      const float* zeros = parameters.zerosOf(block);
      for (const float* from : {scales, scales + 4, zeros, zeros + 4}) {
        simd::store(to, simd::load(from));
        to += 4;
      }
      PLATEAU_PLAIN_LOOP
      for (const uint32_t* end = codes + groupWords; codes != end; codes += kPanelWidth) {
        const auto left = simd::load<U32x4>(codes);
        const auto right = simd::load<U32x4>(codes + 4);
#pragma unroll
        for (int word = 0; word < Dot::kWords; ++word, to += kPanelWidth) {
          simd::store(to, Dot::codes(left, word, masks));
          simd::store(to + 4, Dot::codes(right, word, masks));
        }
      }
    });
  }
}

// Adds a tile of A times an unpacked panel to `totals`, which do not fit the registers.
template <typename Dot, bool kHasZeros>
[[gnu::noinline]] void multiplyTile(const uint32_t* a, const uint32_t* b, const Groups& groups,
                                    Lanes* totals) {
  const int codeWords = groups.steps * kPanelWidth;
  PLATEAU_PLAIN_LOOP
  for (int left = groups.count; left > 0; --left) {
    GroupSums<Dot, kTileRows, kHasZeros> sums(a);
    const auto* header = reinterpret_cast<const float*>(b);
    a += 2 * kTileRows;
    b += 2 * kPanelWidth;
    const uint32_t* end = b + codeWords;
    // Unrolled, this loop's loads are all moved to its top, and spill.
    PLATEAU_PLAIN_LOOP
    do {
      sums.add(a, simd::load<U32x4>(b), simd::load<U32x4>(b + 4));
      simd::pin(a += kTileRows);
      simd::pin(b += kPanelWidth);
    } while (b != end);
    const Lanes scales = Lanes::at(header);
#pragma unroll
    for (int row = 0; row < kTileRows; ++row) totals[row] += sums.scaled(row, scales, header + kPanelWidth);
  }
}

// Not a call to memset, which engines make slow for so few bytes.
template <size_t kCount>
[[gnu::always_inline]] inline void clear(Lanes (&totals)[kCount]) {
  F32x4 zero{};
  simd::pin(zero);
  for (Lanes& total : totals) total = {zero, zero};
}

// Some rows of a product. Their rounded A is whole tiles, and then the rows left over as tiles of one row.
template <typename Dot>
class Band {
 public:
  Band(const Gemm& product, const PackedMatrix& b, size_t top, uint32_t* rounded)
      : product_(product),
        b_(b),
        groups_(b, Dot::kWords),
        top_(top),
        rows_(std::min(kBandRows, product.rows - static_cast<int>(top))),
        tiledRows_(rows_ - rows_ % kTileRows),
        rounded_(rounded) {}

  void roundRows() const {
    // A tile's rows share cache lines, so one thread rounds them all.
    parallelItems(
        static_cast<int>(ceilDiv(rows_, kTileRows)), int64_t{kTileRows} * b_.depth, [&](int tile, int) {
          const int first = tile * kTileRows;
          const bool isWhole = first < tiledRows_;
          PLATEAU_PLAIN_LOOP
          for (int row = first; row < std::min(first + kTileRows, rows_); ++row) {
            roundRow<Dot>(product_.a + (top_ + row) * product_.aStride, b_, groups_, isWhole ? kTileRows : 1,
                          isWhole ? tileAt(first) + (row - first) : tileAt(row));
          }
        });
  }

  // Each thread has `panelWords` of `unpacked`.
  void multiplyTiles(uint32_t* unpacked, size_t panelWords) const {
    if (tiledRows_ == 0) return;
    parallelFor(static_cast<int>(ceilDiv(b_.columns, kStripColumns)), [&](int strip, int thread) {
      multiplyStrip(strip * kStripColumns, unpacked + thread * panelWords);
    });
  }

  void multiplyLeftoverRows() const {
    if (tiledRows_ == rows_) return;
    multiplyRows<Dot>({tileAt(tiledRows_), rows_ - tiledRows_, resultAt(tiledRows_, 0), product_.cStride}, b_,
                      groups_);
    finish(tiledRows_, rows_, 0, b_.columns);
  }

 private:
  uint32_t* tileAt(int row) const { return rounded_ + row * groups_.words(); }
  float* resultAt(int row, int column) const { return product_.c + (top_ + row) * product_.cStride + column; }
  void store(const Lanes& sums, int row, int column) const {
    storeSums(sums, b_.columns - column, resultAt(row, column));
  }

  void multiplyStrip(int first, uint32_t* unpacked) const {
    const auto kernel = b_.zeros.data != nullptr ? multiplyTile<Dot, true> : multiplyTile<Dot, false>;
    const int columns = std::min(kStripColumns, b_.columns - first);
    PLATEAU_PLAIN_LOOP
    for (int column = first; column < first + columns; column += kPanelWidth) {
      unpackPanel<Dot>(b_, groups_, column / kPanelWidth, unpacked);
      for (int row = 0; row < tiledRows_; row += kTileRows) {
        Lanes totals[kTileRows];
        clear(totals);
        kernel(tileAt(row), unpacked, groups_, totals);
        PLATEAU_PLAIN_LOOP
        for (int i = 0; i < kTileRows; ++i) store(totals[i], row + i, column);
      }
    }
    finish(0, tiledRows_, first, columns);
  }

  [[gnu::noinline]] void finish(int firstRow, int endRow, int first, int columns) const {
    const Epilogue& epilogue = product_.epilogue;
    PLATEAU_PLAIN_LOOP
    for (int row = firstRow; row < endRow; ++row) {
      float* c = resultAt(row, first);
      if (epilogue.bias != nullptr) addTo(c, epilogue.bias + first, columns);
      if (epilogue.activation.kind != Activation::Kind::None) activate(epilogue.activation, c, c, columns);
    }
  }

  const Gemm& product_;
  const PackedMatrix& b_;
  Groups groups_;
  size_t top_;
  int rows_;
  int tiledRows_;
  uint32_t* rounded_;
};

// The scratch is the band of A, and then an unpacked panel for each thread. It is sized for the widest words,
// so that a heap which is enough for one kernel set is enough for the other.
struct ScratchWords {
  ScratchWords(const PackedMatrix& b, int64_t rows) {
    constexpr int kCacheLine = 16;
    const int64_t words = Groups(b, WidenedSums::kWords).words();
    band = roundUp(std::min<int64_t>(rows, kBandRows) * words, kCacheLine);
    panel = rows < kTileRows ? 0 : roundUp(kPanelWidth * words, kCacheLine);
  }

  int64_t band;
  int64_t panel;
};

int64_t scratchBytes(const PackedMatrix& b, int64_t rows) {
  const ScratchWords words(b, rows);
  return (words.band + words.panel * threadCount()) * 4;
}

template <typename Dot>
void multiply(const Gemm& product, const PackedMatrix& b, std::byte* scratch) {
  const ScratchWords words(b, product.rows);
  auto* rounded = reinterpret_cast<uint32_t*>(scratch);
  for (size_t top = 0; top < static_cast<size_t>(product.rows); top += kBandRows) {
    const Band<Dot> band(product, b, top, rounded);
    band.roundRows();
    band.multiplyTiles(rounded + words.band, static_cast<size_t>(words.panel));
    band.multiplyLeftoverRows();
  }
}

// Every group must have all of its codes.
bool suits(const PackedMatrix& b) {
  if (b.blockSize % 16 != 0 || b.blockSize > kLargestBlock) return false;
  const Groups groups(b, 0);
  return int64_t{groups.count} * groups.size <= int64_t{b.units} * kUnitRows;
}

}  // namespace

const FloatKernel kInt8QuadKernel{
    .needs = {.rounding = Rounding::Int8, .byteDots = simd::ByteDot::Unsigned | simd::ByteDot::Signed},
    .suits = suits,
    .scratchBytes = scratchBytes,
    .multiply = simd::kRelaxed ? multiply<SumsOfFour> : nullptr};

const FloatKernel kInt8PairKernel{.needs = {.rounding = Rounding::Int8},
                                  .suits = suits,
                                  .scratchBytes = scratchBytes,
                                  .multiply = simd::kRelaxed ? multiply<SumsOfTwo> : multiply<WidenedSums>};

}  // namespace plateau::kernels
