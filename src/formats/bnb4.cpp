// bitsandbytes' two 4-bit formats, and MatMulBnb4, by which files name them.
//
// A code picks one of 16 levels from -1 to 1, which its block's scale multiplies. Blocks run through the
// whole N x K matrix and may span columns of B, so the arrays stay as the file has them. A byte's first code
// is its upper half.
#include <algorithm>
#include <array>

#include "kernels/products/product_kernels.h"
#include "kernels/threads/tasks.h"
#include "ops/framework/registry.h"
#include "ops/products/block_product.h"

namespace plateau::kernels {
namespace {

using Levels = std::array<float, 16>;

// A sign, two bits of exponent and one of mantissa, over the largest such number.
constexpr Levels kFloatLevels = [] {
  constexpr float kMagnitudes[] = {0, 0.0625F, 8, 12, 4, 6, 2, 3};
  Levels levels{};
  for (int code = 0; code < 16; ++code) levels[code] = kMagnitudes[code % 8] / (code < 8 ? 12.0F : -12.0F);
  return levels;
}();

// Quantiles of a normal distribution.
constexpr Levels kNormalLevels{
    -1.0F,      -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,  1.0F};

PackedBytes bytes(const PackedMatrix& b) {
  const int64_t count = int64_t{b.depth} * b.columns;
  return {.elements = ceilDiv(count, 2), .scales = ceilDiv(count, b.blockSize) * elementSize(b.scales.type)};
}

// Writes a column's weights, kPanelWidth floats apart.
void unpackColumn(const PackedMatrix& b, const Levels& levels, int column, float* to) {
  const auto* codes = reinterpret_cast<const uint8_t*>(b.elements);
  const auto blockSize = static_cast<uint32_t>(b.blockSize);
  uint32_t at = static_cast<uint32_t>(column) * b.depth;
  for (const uint32_t end = at + b.depth; at < end;) {
    float scale = 0;
    widen(b.scales, static_cast<int>(at / blockSize), 1, &scale);
    float values[16];
    for (int i = 0; i < 16; i += 4) simd::store(values + i, simd::load(levels.data() + i) * scale);
    const auto put = [&](int code) {
      *to = values[code];
      to += kPanelWidth;
      ++at;
    };
    const uint32_t stop = at + std::min(end - at, blockSize - at % blockSize);
    if (at % 2 == 1) put(codes[at / 2] & 15);
    PLATEAU_PLAIN_LOOP
    while (stop - at >= 2) {
      const uint8_t both = codes[at / 2];
      put(both >> 4);
      put(both & 15);
    }
    if (at < stop) put(codes[at / 2] >> 4);
  }
}

template <const Levels& kLevels>
void unpack(const PackedMatrix& b, int firstColumn, int columns, float* panels) {
  for (int i = 0; i < roundUp(columns, kPanelWidth); ++i) {
    float* to = panels + (i - i % kPanelWidth) * b.depth + i % kPanelWidth;
    // The product ignores the columns that fill the last panel up, so any will do.
    unpackColumn(b, kLevels, firstColumn + std::min(i, columns - 1), to);
  }
}

constexpr const FloatKernel* kKernels[] = {&kFloatTileKernel};

// In the order of quant_type.
constexpr WeightFormat kFormats[] = {
    {.name = "fp4",
     .elementBits = 4,
     .bytes = bytes,
     .unpack = unpack<kFloatLevels>,
     .floatKernels = kKernels},
    {.name = "nf4",
     .elementBits = 4,
     .bytes = bytes,
     .unpack = unpack<kNormalLevels>,
     .floatKernels = kKernels},
};
const WeightFormatRows kRows(kFormats);

class MatMulBnb4 : public NamedBlockMatMul {
 public:
  explicit MatMulBnb4(Setup& setup) : NamedBlockMatMul(setup, 3) {
    const int64_t type = setup.attributes().integer("quant_type");
    require(type == 0 || type == 1, "quant_type cannot be {}", type);
    weights_.format = &kFormats[type];
    // It only says that gradients will be needed.
    setup.ignoreAttributes({"training_mode"});
    if (!setup.attributes().flag("transB", true)) unsupported("a transB of 0 is not supported");
  }
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.MatMulBnb4", create<MatMulBnb4>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau::kernels
