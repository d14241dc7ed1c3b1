#include "kernels/quantization/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/narrow_types.h"
#include "kernels/simd/integer_simd.h"
#include "kernels/simd/vector_math.h"
#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

using simd::F32x4;
using simd::I32x4;

// Elements go through buffers of this many floats on the stack.
constexpr int kRun = 512;
// A multiple of 4, so that two tasks never share a byte of codes.
constexpr int kTask = 16384;
// Adding this to a small float rounds it to an integer, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr int32_t kRounderBits = 0x4B400000;

// Neighbouring elements whose parameters are either the same or neighbours too.
struct Run {
  int count;
  int step;  // Of the parameters, for each element: 0 or 1.
  float scales[kRun];
  float zeros[kRun];

  Run(const Quantization& how, int first, int most) {
    const int within = first % how.inner;
    const int position = first / how.inner % how.axis;
    const int outer = first / how.inner / how.axis;
    const bool isBlocked = how.blockSize > 0;
    step = (how.inner > 1) == isBlocked ? 1 : 0;
    count = std::min({most, kRun, how.inner > 1 ? how.inner - within : how.axis - position});
    if (isBlocked && how.inner == 1) count = std::min(count, how.blockSize - position % how.blockSize);
    const auto read = [&](Numbers from, int blocks, float fallback, float* to) {
      const int at = isBlocked ? (outer * blocks + position / how.blockSize) * how.inner + within : position;
      const int given = from.data == nullptr ? 0 : step == 0 ? 1 : count;
      widen(from, at, given, to);
      const float rest = given > 0 ? to[0] : fallback;
      PLATEAU_PLAIN_LOOP
      for (int i = given; i < (step == 0 ? 4 : (count + 3) & ~3); ++i) to[i] = rest;
    };
    read(how.scales, how.scaleBlocks, 1, scales);
    read(how.zeros, how.zeroBlocks, how.defaultZero, zeros);
  }
};

// For an integer type, `values` are whole and in its range.
void narrow(const float* values, int count, Numbers to, int first, NarrowRounding rounding = {}) {
  const auto bytes = reinterpret_cast<uint8_t*>(to.data);
  const auto words = reinterpret_cast<uint16_t*>(to.data);
  if (to.type == DataType::Float32) {
    std::memcpy(reinterpret_cast<float*>(to.data) + first, values, count * sizeof(float));
    return;
  }
  const int size = elementSize(to.type);
  PLATEAU_PLAIN_LOOP
  for (int i = 0, at = first; i < count; ++i, ++at) {
    if (to.type == DataType::Float16) {
      words[at] = simd::floatsToHalves(simd::splat(values[i]))[0];
    } else if (kNarrowFloatTypes.contains(to.type)) {
      storeBits(to.data, at, elementBits(to.type), narrowFloatBits(to.type, values[i], rounding));
    } else if (const auto code = static_cast<int>(values[i]); kSubByteTypes.contains(to.type)) {
      storeBits(to.data, at, elementBits(to.type), code);
    } else if (size == 2) {
      words[at] = code;
    } else {
      bytes[at] = code;
    }
  }
}

// NaN gives `low`.
[[gnu::always_inline]] inline F32x4 saturate(F32x4 value, F32x4 low, F32x4 high) {
  return simd::min(simd::max(low, value), high);
}

void quantizeRange(const Quantization& how, Numbers reals, int first, int end, Numbers codes) {
  const int bits = elementBits(codes.type);
  const bool isInteger = !kTinyFloatTypes.contains(codes.type);
  const bool isSigned = (kSignedTypes | TypeSet{DataType::Int2, DataType::Int4}).contains(codes.type);
  const auto least = static_cast<float>(isSigned ? -(1 << (bits - 1)) : 0);
  const float most = least + static_cast<float>((1 << bits) - 1);
  while (first < end) {
    const Run run(how, first, end - first);
    if (isInteger && bits == 8 && run.step == 0 && reals.type == DataType::Float32 && !how.dividesInHalves) {
      const int count = how.inner == INT32_MAX ? end - first : run.count;
      quantizeBytes(reinterpret_cast<const float*>(reals.data) + first, count, run.scales[0],
                    static_cast<int>(run.zeros[0]), isSigned, reinterpret_cast<uint8_t*>(codes.data) + first);
      first += count;
      continue;
    }
    float values[kRun];
    simd::store(values + ((run.count - 1) & ~3), F32x4{});
    widen(reals, first, run.count, values);
    PLATEAU_PLAIN_LOOP
    for (int i = 0; i < run.count; i += 4) {
      const F32x4 zero = simd::load(run.zeros + i * run.step);
      F32x4 quotient = simd::load(values + i) / simd::load(run.scales + i * run.step);
      if (how.dividesInHalves) quotient = simd::halvesToFloats(simd::floatsToHalves(quotient));
      simd::store(values + i, isInteger
                                  ? saturate(quotient, least - zero, most - zero) + kRounder - kRounder + zero
                                  : quotient + zero);
    }
    narrow(values, run.count, codes, first, {.saturates = how.saturates});
    first += run.count;
  }
}

// Returns how many it did: all whole vectors of codes.
int dequantizeBytes(const std::byte* codes, int count, float scale, float zero, bool isSigned, float* reals) {
  const F32x4 scales = simd::splat(scale);
  // Flipping the top bit of a signed code adds 128 to it.
  const simd::U8x16 flip = simd::U8x16{} + static_cast<uint8_t>(isSigned ? 0x80 : 0);
  const F32x4 zeros = simd::splat(isSigned ? zero + 128 : zero);
  const int whole = count & ~15;
  PLATEAU_PLAIN_LOOP
  for (const std::byte* end = codes + whole; codes != end; codes += 16, reals += 16) {
    simd::pin(reals);
    simd::I32x4 quarters[4];
    simd::widenBytes(simd::load<simd::U8x16>(codes) ^ flip, quarters);
    for (int i = 0; i < 4; ++i) simd::store(reals + 4 * i, (simd::toFloats(quarters[i]) - zeros) * scales);
  }
  return whole;
}

template <typename Body>
void forEachTask(int count, const Body& body) {
  parallelFor(static_cast<int>(ceilDiv(count, kTask)),
              [&](int task, int) { body(task * kTask, std::min(kTask, count - task * kTask)); });
}

}  // namespace

void widen(Numbers from, int first, int count, float* to) {
  int i = 0;
  if (from.type == DataType::UInt8 || from.type == DataType::Int8) {
    const bool isSigned = from.type == DataType::Int8;
    PLATEAU_PLAIN_LOOP
    for (; i + 8 <= count; i += 8) {
      const std::byte* at = from.data + first + i;
      const simd::I16x8 codes = isSigned ? simd::loadSignedBytes(at) : simd::loadUnsignedBytes(at);
      simd::store(to + i, simd::toFloats(simd::lowHalf(codes)));
      simd::store(to + i + 4, simd::toFloats(simd::highHalf(codes)));
    }
  } else if (from.type == DataType::Float32) {
    PLATEAU_PLAIN_LOOP
    for (; i < count; ++i) to[i] = reinterpret_cast<const float*>(from.data)[first + i];
  }
  if (i == count) return;
  const Tensor tensor{.type = from.type, .data = from.data};
  PLATEAU_PLAIN_LOOP
  for (; i < count; ++i) to[i] = static_cast<float>(tensor.realAt(first + i));
}

void quantizeBytes(const float* reals, int count, float scale, int zero, bool isSigned, uint8_t* codes) {
  // Signed codes are made as unsigned ones, and their top bits flipped.
  const int offset = zero + (isSigned ? 128 : 0);
  const simd::U8x16 flip = simd::U8x16{} + static_cast<uint8_t>(isSigned ? 128 : 0);
  const F32x4 low = simd::splat(static_cast<float>(-offset));
  const F32x4 high = low + 255.0F;
  const auto round = [&](const float* from) {
    const F32x4 shifted = saturate(simd::load(from) / scale, low, high) + kRounder;
    return reinterpret_cast<I32x4>(shifted) + (offset - kRounderBits);
  };
  float tail[16] = {};
  PLATEAU_PLAIN_LOOP
  for (; count > 0; count -= 16, reals += 16, codes += 16) {
    const float* from = reals;
    if (count < 16) from = static_cast<float*>(std::memcpy(tail, reals, count * sizeof(float)));
    const simd::U8x16 bytes =
        simd::narrowToBytes(round(from), round(from + 4), round(from + 8), round(from + 12)) ^ flip;
    simd::store(count < 16 ? static_cast<void*>(tail) : codes, bytes);
    if (count > 16) continue;
    if (count < 16) std::memcpy(codes, tail, count);
    return;
  }
}

void quantize(const Quantization& quantization, Numbers reals, int count, Numbers codes) {
  forEachTask(count,
              [&](int first, int size) { quantizeRange(quantization, reals, first, first + size, codes); });
}

void dequantizeRange(const Quantization& quantization, Numbers codes, int first, int count, Numbers reals,
                     int target) {
  const bool hasBytes = codes.type == DataType::UInt8 || codes.type == DataType::Int8;
  if (hasBytes && quantization.inner == INT32_MAX && quantization.blockSize == 0 &&
      reals.type == DataType::Float32 && count > 0) {
    const Run run(quantization, first, count);
    const int done =
        dequantizeBytes(codes.data + first, count, run.scales[0], run.zeros[0], codes.type == DataType::Int8,
                        reinterpret_cast<float*>(reals.data) + target);
    first += done;
    target += done;
    count -= done;
  }
  while (count > 0) {
    const Run run(quantization, first, count);
    float buffer[kRun];
    const bool isDirect = reals.type == DataType::Float32 && run.count % 4 == 0;
    float* values = isDirect ? reinterpret_cast<float*>(reals.data) + target : buffer;
    simd::store(buffer + ((run.count - 1) & ~3), F32x4{});
    widen(codes, first, run.count, values);
    PLATEAU_PLAIN_LOOP
    for (int i = 0, at = 0; i < run.count; i += 4, at += 4 * run.step) {
      simd::store(values + i,
                  (simd::load(values + i) - simd::load(run.zeros + at)) * simd::load(run.scales + at));
    }
    if (!isDirect) narrow(values, run.count, reals, target);
    first += run.count;
    target += run.count;
    count -= run.count;
  }
}

void dequantize(const Quantization& quantization, Numbers codes, int count, Numbers reals) {
  forEachTask(count,
              [&](int first, int size) { dequantizeRange(quantization, codes, first, size, reals, first); });
}

DynamicScale chooseScale(const float* reals, int count) {
  F32x4 lows[2] = {};
  F32x4 highs[2] = {};
  PLATEAU_PLAIN_LOOP
  for (; count >= 8; count -= 8, reals += 8) {
    for (int half = 0; half < 2; ++half) {
      lows[half] = simd::min(lows[half], simd::load(reals + 4 * half));
      highs[half] = simd::max(highs[half], simd::load(reals + 4 * half));
    }
  }
  float low = 0;
  float high = 0;
  PLATEAU_PLAIN_LOOP
  for (int i = 0; i < 8; ++i) {
    const float value = i < count ? reals[i] : 0;
    low = std::min(std::min(low, value), static_cast<float>(lows[i / 4][i % 4]));
    high = std::max(std::max(high, value), static_cast<float>(highs[i / 4][i % 4]));
  }
  const float scale = high == low ? 1 : (high - low) / 255;
  const float zero = -low / scale;
  return {scale, zero > 0 ? static_cast<int>(std::nearbyint(std::min(zero, 255.0F))) : 0};
}

}  // namespace plateau::kernels
