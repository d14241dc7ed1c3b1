#include "kernels/products/block_parameters.h"

#include <algorithm>

#include "kernels/simd/integer_simd.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// float32 parameters where they lie, and float16 ones widened into `room`.
[[gnu::noinline]] const float* asFloats(Numbers from, size_t start, int blocks, float* room) {
  if (from.type == DataType::Float32) return reinterpret_cast<const float*>(from.data) + start;
  const uint16_t* halves = reinterpret_cast<const uint16_t*>(from.data) + start;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < blocks * kPanelWidth; i += 4) simd::store(room + i, simd::loadHalves(halves + i));
  return room;
}

}  // namespace

[[gnu::noinline]] BlockParameters::BlockParameters(const PackedMatrix& b, int panel, int firstBlock)
    : blocks(std::min(kMostBlocks, b.blocks - firstBlock)) {
  const size_t start = (static_cast<size_t>(panel) * b.blocks + firstBlock) * kPanelWidth;
  scales = asFloats(b.scales, start, blocks, widenedScales_);
  zeros = widenedZeros_;
  if (b.zeros.data == nullptr) {
    zeroStep = 0;
    simd::store(widenedZeros_, simd::splat(b.defaultZero));
    simd::store(widenedZeros_ + 4, simd::splat(b.defaultZero));
  } else if (b.zeros.type != DataType::UInt8) {
    zeros = asFloats(b.zeros, start, blocks, widenedZeros_);
  } else {
    const int bits = b.format->elementBits;
    const std::byte* bytes = b.zeros.data + panel * static_cast<size_t>(zeroCodeBytes(b)) * kPanelWidth;
    const auto mask = static_cast<int16_t>((1 << bits) - 1);
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < blocks; ++i) {
      const size_t bit = static_cast<size_t>(firstBlock + i) * bits;
      const simd::I16x8 codes =
          (simd::loadUnsignedBytes(bytes + bit / 8 * kPanelWidth) >> static_cast<int16_t>(bit % 8)) & mask;
      simd::store(widenedZeros_ + i * kPanelWidth, simd::toFloats(simd::lowHalf(codes)));
      simd::store(widenedZeros_ + i * kPanelWidth + 4, simd::toFloats(simd::highHalf(codes)));
    }
  }
}

}  // namespace plateau::kernels
