// A 3x3 convolution of 8-bit codes by Winograd's F(4x4, 3x3), in integers and exactly. It has a quarter of
// the direct method's products, but of 16-bit numbers, which only x86 multiplies fast enough to beat a dot of
// four bytes.
//
// The fractions of the weights' transform are moved to the results', and multiplied by 24 on each axis. A
// transformed input is then at most 100 * 255 in size and a weight 49 * 255, and both fit 16 bits. The sums
// wrap, and end as 9 * 64 times the result, modulo 2^32. The 9 has an inverse there; the 64 leaves 26 bits,
// which are enough for a chunk of channels.
#include <algorithm>

#include "kernels/products/product_kernels.h"
#include "kernels/simd/byte_dot.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::I16x8;
using simd::I32x4;
using simd::U32x4;

// A patch of 6x6 inputs gives 4x4 results.
constexpr int kSide = 6;
constexpr int kPoints = kSide * kSide;
constexpr int kResultSide = 4;

constexpr int kChunk = 64;
constexpr int kLargestWeightZero = 100;
static_assert(9 * kChunk * 255 * (128 + kLargestWeightZero) < 1 << 25);
constexpr uint32_t kInverseOfNine = 0x38E38E39;
static_assert(9 * kInverseOfNine == 1);

// Transformed inputs are [chunk][patch][point][channel], and a chunk of a panel's transformed weights is
// [point][pair of channels][column][2]. Of every four channels, 0 and 2 are the first pair.
constexpr int kPatchStride = kPoints * kChunk;
// One cache line more, or all points would compete for a few of the cache's sets.
constexpr int kWeightPointStride = kChunk * kPanelWidth + 32;
// The patches that one tile multiplies: this many, or one fewer.
constexpr int kTilePatches = 5;
constexpr int kMostStripColumns = 4 * kPanelWidth;

// A band of patches is transformed at once. The more it has, the less often the weights are transformed; but
// it should stay in the second-level cache.
constexpr int kLeastBandPatches = 4 * kTilePatches;
constexpr int kMostBandPatches = 10 * kTilePatches;
constexpr int kCachedChunks = 100;

// One thread's scratch.
struct alignas(64) Work {
  int16_t weights[kPoints * kWeightPointStride];
  uint32_t products[kTilePatches][kPoints][kPanelWidth];
};
using PatchSums = int32_t[kResultSide][kResultSide][kMostStripColumns];

[[gnu::always_inline]] inline void transformInputs(const I16x8 (&d)[kSide], int16_t* to, int stride) {
  const I16x8 even = d[4] - (d[2] << 2);
  const I16x8 odd = d[3] - (d[1] << 2);
  const I16x8 evenStep = d[4] - d[2];
  const I16x8 oddStep = d[3] - d[1];
  simd::store(to, ((d[0] - d[2]) << 2) + evenStep);
  simd::store(to + stride, even + odd);
  simd::store(to + 2 * stride, even - odd);
  simd::store(to + 3 * stride, evenStep + (oddStep << 1));
  simd::store(to + 4 * stride, evenStep - (oddStep << 1));
  simd::store(to + 5 * stride, d[5] - d[3] - (oddStep << 2));
}

// Writes one row of points.
[[gnu::always_inline]] inline void transformTaps(I16x8 a, I16x8 b, I16x8 c, int16_t* to) {
  simd::store(to, a);
  simd::store(to + 5 * kWeightPointStride, c);
  const I16x8 ends = a + c;
  simd::store(to + kWeightPointStride, ends + b);
  simd::store(to + 2 * kWeightPointStride, ends - b);
  const I16x8 weighted = a + (c << 2);
  simd::store(to + 3 * kWeightPointStride, weighted + (b << 1));
  simd::store(to + 4 * kWeightPointStride, weighted - (b << 1));
}

// `units` are those of the chunk's first tap, and `zeros` the panel's zero points.
[[gnu::noinline]] void transformWeights(const int8_t* units, int tapStride, int channels,
                                        const int32_t* zeros, int16_t* to) {
  constexpr int kRowStride = kSide * kWeightPointStride;
  I16x8 doubledZeros[2];
  for (int half = 0; half < 2; ++half)
    doubledZeros[half] = simd::inBothHalves(simd::load<U32x4>(zeros + 4 * half));
  // A vector of the packed weights has both pairs of four columns.
  PLATEAU_PLAIN_LOOP
  for (int vector = 0; vector < channels / 2; ++vector, units += 16) {
    const I16x8 zero = doubledZeros[vector & 1];
    I16x8 raise = reinterpret_cast<I16x8>(simd::constant<0x01000100>());
    int16_t* points = to + (vector >> 1) * 4 * kPanelWidth + (vector & 1) * kPanelWidth;
    PLATEAU_PLAIN_LOOP
    for (int pair = 0; pair < 2; ++pair, raise >>= 8, points += 2 * kPanelWidth) {
      simd::pin(points);
      I16x8 g[3][3];
      const auto read = [&](int y) {
        for (int x = 0; x < 3; ++x)
          g[y][x] = ((simd::load<I16x8>(units + (3 * y + x) * tapStride) * raise) >> 8) - zero;
      };
      const auto write = [&](int row, const auto& tap) {
        transformTaps(tap(0), tap(1), tap(2), points + row * kRowStride);
      };
      read(0);
      write(0, [&](int x) { return g[0][x]; });
      read(2);
      write(5, [&](int x) { return g[2][x]; });
      read(1);
      write(1, [&](int x) { return g[0][x] + g[2][x] + g[1][x]; });
      write(2, [&](int x) { return g[0][x] + g[2][x] - g[1][x]; });
      write(3, [&](int x) { return g[0][x] + (g[2][x] << 2) + (g[1][x] << 1); });
      write(4, [&](int x) { return g[0][x] + (g[2][x] << 2) - (g[1][x] << 1); });
    }
  }
}

template <int kPatches>
[[gnu::noinline]] void multiplyTile(const int16_t* inputs, int channels, Work& work) {
  PLATEAU_PLAIN_LOOP
  for (int point = 0; point < kPoints; ++point) {
    const int16_t* a = inputs + point * kChunk;
    const int16_t* b = work.weights + point * kWeightPointStride;
    const int16_t* const end = a + channels;
    U32x4 sums[kPatches][2] = {};
    const auto addPair = [&](int pair) {
      const auto left = simd::load<I16x8>(b + pair * 2 * kPanelWidth);
      const auto right = simd::load<I16x8>(b + pair * 2 * kPanelWidth + kPanelWidth);
#pragma unroll
      for (int patch = 0; patch < kPatches; ++patch) {
        const I16x8 both = simd::loadPair(a + patch * kPatchStride + 2 * pair);
        simd::pin(sums[patch][0] += reinterpret_cast<U32x4>(simd::dotPairs(both, left)));
        simd::pin(sums[patch][1] += reinterpret_cast<U32x4>(simd::dotPairs(both, right)));
      }
    };
    PLATEAU_PLAIN_LOOP
    do {
      addPair(0);
      simd::pin(a += 2);
      simd::pin(b += 2 * kPanelWidth);
    } while (a != end);
#pragma unroll
    for (int patch = 0; patch < kPatches; ++patch) {
      simd::store(work.products[patch][point], sums[patch][0]);
      simd::store(work.products[patch][point] + 4, sums[patch][1]);
    }
  }
}

// Calls write(index, 24 times a result) for the four results of six products.
[[gnu::always_inline]] inline void transformProducts(const uint32_t* from, int stride, const auto& write) {
  const auto m = [&](int index) { return simd::load<U32x4>(from + index * stride); };
  const U32x4 nearSum = (m(1) + m(2)) << 2;
  const U32x4 nearDifference = (m(1) - m(2)) << 2;
  const U32x4 farSum = m(3) + m(4);
  const U32x4 farDifference = m(3) - m(4);
  const auto tripled = [](U32x4 value) {
    U32x4 doubled = value + value;
    simd::pin(doubled);
    return doubled + value;
  };
  const U32x4 first = tripled(m(0));
  const U32x4 last = tripled(m(5));
  write(0, first + first + farSum - nearSum);
  write(1, farDifference + farDifference - nearDifference);
  write(2, (farSum << 2) - nearSum);
  write(3, ((farDifference + last) << 3) - nearDifference);
}

// Turns a patch's products into a panel of its sums, or adds to those. It overwrites the products.
[[gnu::noinline]] void addResults(uint32_t* products, int32_t* sums, bool isFirst) {
  constexpr int kRowStride = kSide * kPanelWidth;
  PLATEAU_PLAIN_LOOP
  for (uint32_t *column = products, *end = products + kRowStride; column != end; column += 4) {
    simd::pin(column);
    transformProducts(column, kRowStride,
                      [&](int y, U32x4 value) { simd::store(column + y * kRowStride, value); });
  }
  const U32x4 inverse = simd::constant<kInverseOfNine>();
  const I32x4 kept = I32x4{} + (isFirst ? 0 : -1);
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < 2 * kResultSide; ++i) {
    const uint32_t* from = products + (i >> 1) * kRowStride + (i & 1) * 4;
    int32_t* row = sums + (i >> 1) * kResultSide * kMostStripColumns + (i & 1) * 4;
    simd::pin(from);
    simd::pin(row);
    transformProducts(from, kPanelWidth, [&](int x, U32x4 value) {
      int32_t* sum = row + x * kMostStripColumns;
      simd::store(sum, (simd::load<I32x4>(sum) & kept) + (reinterpret_cast<I32x4>(value * inverse) >> 6));
    });
  }
}

bool hasWinogradWindow(const IntegerGemm& product) {
  if (product.a.window == nullptr || product.isDepthwise) return false;
  const auto& [deep, high, wide] = *product.a.window;
  // Smaller images would leave most of each patch, or of each tile, unused.
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 3;
  };
  return deep.kernel == 1 && suits(high) && suits(wide) && product.rows >= 32;
}

// How a convolution is cut up, and where its parts lie in the scratch.
struct Plan {
  explicit Plan(const IntegerGemm& product)
      : high(product.a.window->height),
        wide(product.a.window->width),
        channels(product.depth / 9),
        chunks(static_cast<int>(ceilDiv(channels, kChunk))),
        patchRows(static_cast<int>(ceilDiv(high.output, kResultSide))),
        patchColumns(static_cast<int>(ceilDiv(wide.output, kResultSide))),
        patches(product.rows / (high.output * wide.output) * patchRows * patchColumns) {}

  size_t workBytes() const { return sizeof(Work) + std::min(patches, kMostBandPatches) * sizeof(PatchSums); }
  int bandPatches() const { return std::clamp(kCachedChunks / chunks, kLeastBandPatches, kMostBandPatches); }

  struct Place {
    int image;
    int top;
    int left;
  };
  Place placeOf(int patch) const {
    const int row = patch / patchColumns;
    return {row / patchRows, row % patchRows * kResultSide, patch % patchColumns * kResultSide};
  }

  WindowAxis high;
  WindowAxis wide;
  int channels;
  int chunks;
  int patchRows;
  int patchColumns;
  int patches;
};

class Band {
 public:
  Band(const IntegerGemm& product, const Plan& plan, int first, int patches, int16_t* inputs)
      : product_(product), plan_(plan), first_(first), patches_(patches), inputs_(inputs) {}

  void transformPatch(int patch) const {
    const ByteRows& a = product_.a;
    const auto [image, top, left] = plan_.placeOf(first_ + patch);
    // A signed code with its top bit flipped is an unsigned one, 128 larger.
    const I16x8 flip = I16x8{} + static_cast<int16_t>(a.isSigned ? 128 : 0);
    const I16x8 zero = (I16x8{} + static_cast<uint8_t>(a.zero)) ^ flip;
    uint8_t padding[kChunk];
    for (int i = 0; i < kChunk; i += 16)
      simd::store(padding + i, simd::U8x16{} + static_cast<uint8_t>(a.zero));

    for (int chunk = 0; chunk < plan_.chunks; ++chunk) {
      const int channels = channelsOf(chunk);
      int16_t* const points = inputsOf(chunk, patch);
      PLATEAU_PLAIN_LOOP
      for (int column = 0; column < kSide; ++column) {
        const int x = plan_.wide.origin(left) + column;
        const uint8_t* pixels[kSide];
        PLATEAU_PLAIN_LOOP
        for (int row = 0; row < kSide; ++row) {
          const int y = plan_.high.origin(top) + row;
          const size_t pixel = (static_cast<size_t>(image) * plan_.high.input + y) * plan_.wide.input + x;
          const bool isInside = plan_.wide.contains(x) && plan_.high.contains(y);
          pixels[row] = isInside ? a.data + pixel * a.stride + chunk * kChunk : padding;
        }
        PLATEAU_PLAIN_LOOP
        for (int channel = 0; channel < channels; channel += 8) {
          I16x8 d[kSide];
          for (int row = 0; row < kSide; ++row) {
            const I16x8 codes = (simd::loadUnsignedBytes(pixels[row] + channel) ^ flip) - zero;
            d[row] = __builtin_shufflevector(codes, codes, 0, 2, 1, 3, 4, 6, 5, 7);
          }
          int16_t* to = points + column * kChunk + channel;
          simd::pin(to);
          transformInputs(d, to, kSide * kChunk);
        }
      }
      PLATEAU_PLAIN_LOOP
      for (int16_t* row = points; row != points + kPatchStride; row += kSide * kChunk) {
        PLATEAU_PLAIN_LOOP
        for (int16_t* at = row; at != row + channels; at += 8) {
          simd::pin(at);
          I16x8 d[kSide];
          for (int column = 0; column < kSide; ++column) d[column] = simd::load<I16x8>(at + column * kChunk);
          transformInputs(d, at, kChunk);
        }
      }
    }
  }

  void multiplyStrip(int firstColumn, int columns, Work& work) const {
    auto* sums = reinterpret_cast<PatchSums*>(&work + 1);
    for (int column = 0; column < columns; column += kPanelWidth) {
      const int8_t* panel = product_.b + static_cast<size_t>(firstColumn + column) * product_.depth;
      for (int chunk = 0; chunk < plan_.chunks; ++chunk) {
        const int channels = channelsOf(chunk);
        transformWeights(panel + chunk * kChunk * kPanelWidth, plan_.channels * kPanelWidth, channels,
                         product_.perColumn.zeros + firstColumn + column, work.weights);
        for (int patch = 0; patch < patches_;) {
          const int left = patches_ - patch;
          const bool isFull = left > (kTilePatches - 1) * ((left + kTilePatches - 1) / kTilePatches);
          const auto multiply = isFull ? multiplyTile<kTilePatches> : multiplyTile<kTilePatches - 1>;
          multiply(inputsOf(chunk, patch), channels, work);
          PLATEAU_PLAIN_LOOP
          for (int i = 0; i < std::min(left, isFull ? kTilePatches : kTilePatches - 1); ++i, ++patch)
            addResults(work.products[i][0], sums[patch][0][0] + column, chunk == 0);
        }
      }
    }
    for (int patch = 0; patch < patches_; ++patch) {
      const auto [image, top, left] = plan_.placeOf(first_ + patch);
      PLATEAU_PLAIN_LOOP
      for (int y = 0; y < std::min(kResultSide, plan_.high.output - top); ++y) {
        finishRows(product_, (image * plan_.high.output + top + y) * plan_.wide.output + left,
                   std::min(kResultSide, plan_.wide.output - left), firstColumn, columns, sums[patch][y][0],
                   kMostStripColumns);
      }
    }
  }

 private:
  int channelsOf(int chunk) const { return std::min(kChunk, plan_.channels - chunk * kChunk); }
  int16_t* inputsOf(int chunk, int patch) const {
    return inputs_ + (chunk * patches_ + patch) * kPatchStride;
  }

  const IntegerGemm& product_;
  const Plan& plan_;
  int first_;
  int patches_;
  int16_t* inputs_;
};

int64_t scratchBytes(const IntegerGemm& product) {
  if (!hasWinogradWindow(product)) return 0;
  const Plan plan(product);
  const int64_t chunks = plan.chunks;
  const int64_t inputs = std::min(std::min(plan.patches, kMostBandPatches) * chunks,
                                  std::max<int64_t>(kCachedChunks, kLeastBandPatches * chunks));
  // The last tile may read patches that the band lacks.
  return static_cast<int64_t>(plan.workBytes()) * threadCount() +
         (inputs + kTilePatches - 2) * kPatchStride * 2;
}

bool suits(const IntegerGemm& product) {
  if (!hasWinogradWindow(product) || product.depth < 9 * 16 || product.depth % 8 != 0) return false;
  if (!product.a.window->depth.isIdentity()) return false;
  const int32_t* zeros = product.perColumn.zeros;
  return product.columns >= kPanelWidth && std::all_of(zeros, zeros + product.columns, [](int32_t zero) {
           return zero >= -kLargestWeightZero && zero <= kLargestWeightZero;
         });
}

void multiply(const IntegerGemm& product, std::byte* scratch) {
  const Plan plan(product);
  auto* inputs = reinterpret_cast<int16_t*>(scratch + plan.workBytes() * threadCount());
  const int strip =
      std::clamp(product.columns / threadCount() / kPanelWidth * kPanelWidth, kPanelWidth, kMostStripColumns);
  for (int first = 0; first < plan.patches; first += plan.bandPatches()) {
    const int patches = std::min(plan.bandPatches(), plan.patches - first);
    const Band band(product, plan, first, patches, inputs);
    parallelItems(patches, kPoints * plan.channels, [&](int patch, int) { band.transformPatch(patch); });
    parallelFor(static_cast<int>(ceilDiv(product.columns, strip)), [&](int task, int thread) {
      band.multiplyStrip(task * strip, std::min(strip, product.columns - task * strip),
                         *reinterpret_cast<Work*>(scratch + plan.workBytes() * thread));
    });
  }
}

}  // namespace

constinit const IntegerKernel kIntegerWinogradKernel{
    .needs = {.byteDots = simd::ByteDot::None | simd::ByteDot::SevenBits},
    .suits = suits,
    .scratchBytes = scratchBytes,
    .multiply = multiply};

// Against the dot of four bytes, a small image does not repay the transform of the weights.
constinit const IntegerKernel kLargeIntegerWinogradKernel{
    .needs = {.byteDots = simd::ByteDot::Unsigned},
    .suits = [](const IntegerGemm& product) { return product.rows >= 128 && suits(product); },
    .scratchBytes = scratchBytes,
    .multiply = multiply};

}  // namespace plateau::kernels
