// A row or two times 16-bit weights. They use a weight too seldom to repay unpacking it, so it is widened in
// registers. The sums are in the tile's order, and all of the epilogue is applied.
#include <algorithm>

#include "kernels/products/gemm_strip.h"
#include "kernels/products/product_kernels.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// Four 32-bit lanes from the first or the last four of two vectors of their halves.
[[gnu::always_inline]] inline simd::F32x4 joinHalves(simd::U16x8 low, simd::U16x8 high, bool isLast) {
  return reinterpret_cast<simd::F32x4>(isLast ? __builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15)
                                              : __builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11));
}

// A reader gives one step of a panel as floats.
struct BFloat16Reader {
  [[gnu::always_inline]] static void widen(simd::U16x8 halves, simd::F32x4& left, simd::F32x4& right) {
    left = joinHalves(simd::U16x8{}, halves, false);
    right = joinHalves(simd::U16x8{}, halves, true);
  }
};

// Exact but for the sign of a zero, and on all eight at once. Their bits are moved into floats that are 2^112
// times as large, so that infinities and NaN stay so. A subnormal is given the leading 1 of the least normal
// number, which is then taken away: a subnormal float would be slow on some processors.
struct Float16Reader {
  using Words = simd::U16x8;

  template <uint16_t kBits>
  static Words each() {
    return reinterpret_cast<Words>(simd::constant<kBits * 0x10001U>());
  }

  Words bias = each<0x7000>();
  Words exponent = each<0x7C00>();
  Words leastExponent = each<0x0080>();
  Words sign = each<0x8000>();
  Words lessLeastNormal = each<0xB880>();
  simd::F32x4 scale = simd::constant<0x1p-112F>();

  [[gnu::always_inline]] void widen(Words halves, simd::F32x4& left, simd::F32x4& right) const {
    const auto isSubnormal = reinterpret_cast<Words>((halves & exponent) == 0);
    const Words excess = ((halves & sign) ^ lessLeastNormal) & isSubnormal;
    const Words low = halves << 13;
    const Words high = reinterpret_cast<Words>(reinterpret_cast<simd::I16x8>(halves) >> 3) | bias |
                       (isSubnormal & leastExponent);
    left = simd::multiplyAdd(joinHalves(low, high, false), scale, joinHalves(Words{}, excess, false));
    right = simd::multiplyAdd(joinHalves(low, high, true), scale, joinHalves(Words{}, excess, true));
  }
};

template <typename Reader>
[[gnu::noinline]] void multiplyColumns(const Gemm& product, const PackedMatrix& b, int first, int end) {
  const Reader reader;
  PLATEAU_PLAIN_LOOP
  for (int column = first; column < end; column += kPanelWidth) {
    const int count = std::min(end - column, kPanelWidth);
    PLATEAU_PLAIN_LOOP
    for (int row = 0; row < product.rows; ++row) {
      const int offset = row * product.cStride + column;
      const Epilogue epilogue = shifted(product.epilogue, column, offset);
      float lanes[kPanelWidth] = {};
      PLATEAU_PLAIN_LOOP
      for (int i = 0; epilogue.bias != nullptr && i < count; ++i) lanes[i] = epilogue.bias[i];
      simd::F32x4 sums[] = {simd::load(lanes), simd::load(lanes + 4)};
      const auto* step = reinterpret_cast<const uint16_t*>(b.elements) + column * b.depth;
      PLATEAU_PLAIN_LOOP
      for (const float *a = product.a + row * product.aStride, *last = a + b.depth; a != last;
           ++a, step += kPanelWidth) {
        simd::F32x4 weights[2];
        reader.widen(simd::load<simd::U16x8>(step), weights[0], weights[1]);
        for (int i = 0; i < 2; ++i) sums[i] = simd::multiplyAdd(simd::splat(*a), weights[i], sums[i]);
      }
      for (int i = 0; i < 2; ++i) simd::store(lanes + 4 * i, sums[i]);
      const Bounds bounds(epilogue.activation);
      PLATEAU_PLAIN_LOOP
      for (int i = 0; i < count; ++i) {
        const float sum = epilogue.addend != nullptr ? lanes[i] + epilogue.addend[i] : lanes[i];
        product.c[offset + i] = bounds.apply(simd::splat(sum))[0];
      }
    }
  }
  if (needsFinish(product.epilogue))
    finish(shifted(product.epilogue, first, first), product.c + first, product.cStride, product.rows,
           end - first);
}

template <typename Reader>
void multiply(const Gemm& product, const PackedMatrix& b, std::byte* /*scratch*/) {
  constexpr int kTaskColumns = 8 * kPanelWidth;
  parallelItems(static_cast<int>(ceilDiv(b.columns, kTaskColumns)), int64_t{kTaskColumns} * b.depth,
                [&](int task, int) {
                  const int first = task * kTaskColumns;
                  multiplyColumns<Reader>(product, b, first,
                                          first + std::min(kTaskColumns, b.columns - first));
                });
}

int64_t noScratch(const PackedMatrix& /*b*/, int64_t /*rows*/) { return 0; }

}  // namespace

const FloatKernel kFloat16RowKernel{
    .needs = {.mostRows = 2}, .scratchBytes = noScratch, .multiply = multiply<Float16Reader>};
const FloatKernel kBFloat16RowKernel{
    .needs = {.mostRows = 2}, .scratchBytes = noScratch, .multiply = multiply<BFloat16Reader>};

}  // namespace plateau::kernels
