// The layouts are those of ONNX's DequantizePacked specification. Its seven formats that index large
// codebooks (iq1_*, iq2_* and iq3_*) are left out.
#include "ops/quantization/gguf_formats.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/data_type.h"

namespace plateau {
namespace {

using Block = const uint8_t*;

float halfAt(Block bytes) { return halfToFloat(bytes[0] | (bytes[1] << 8)); }

float floatAt(Block bytes) {
  float value = 0;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

int signedAt(Block bytes, int index) { return static_cast<int8_t>(bytes[index]); }

// Field `index` among fields of `bits` bits. Each run of `run` bytes holds its first fields in its bytes'
// lowest bits, the next ones in the bits above those, and so on.
int field(Block bytes, int index, int bits, int run) {
  const int perRun = run * 8 / bits;
  const int within = index % perRun;
  return (bytes[index / perRun * run + within % run] >> (within / run * bits)) & ((1 << bits) - 1);
}

float times(float scale, int code) { return scale * static_cast<float>(code); }

int fiveBits(Block bytes, int index) {
  return field(bytes + 4, index, 4, 16) | (field(bytes, index, 1, 1) << 4);
}

int nonLinear(int code) {
  static constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                       1,    13,   25,  38,  53,  69,  89,  113};
  return kLevels[code];
}

// Twice the value of a float4e2m1.
int doubledFloat4(int code) {
  static constexpr int8_t kMagnitudes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8];
}

float q2K(Block block, int index) {
  const int scales = block[index / 16];
  return times(times(halfAt(block + 80), scales & 15), field(block + 16, index, 2, 32)) -
         times(halfAt(block + 82), scales >> 4);
}

float q3K(Block block, int index) {
  const int scale = field(block + 96, index / 16, 4, 8) | (field(block + 104, index / 16, 2, 4) << 4);
  const int code = field(block + 32, index, 2, 32) | (field(block, index, 1, 32) << 2);
  return times(times(halfAt(block + 108), scale - 32), code - 4);
}

// Q4_K and Q5_K keep a scale and an offset of six bits for every 32 codes.
float withSixBitScales(Block block, int index, int code) {
  const int part = index / 32;
  const auto sixBits = [&](int which) {
    const int low = block[4 + which * 4 + part % 4];
    return part < 4 ? low & 63 : ((block[8 + part] >> (which * 4)) & 15) | (low >> 6 << 4);
  };
  return times(times(halfAt(block), sixBits(0)), code) - times(halfAt(block + 2), sixBits(1));
}

float q6K(Block block, int index) {
  const int code = field(block, index, 4, 64) | (field(block + 128, index, 2, 32) << 4);
  return times(times(halfAt(block + 208), signedAt(block + 192, index / 16)), code - 32);
}

float iq4Xs(Block block, int index) {
  const int scale = field(block + 4, index / 32, 4, 1) | (field(block + 2, index / 32, 2, 1) << 4);
  return times(times(halfAt(block), scale - 32), nonLinear(field(block + 8, index, 4, 16)));
}

// A byte is a fraction of 256 whose digits in base 3 are the codes, in runs of 32, 16 and 4 bytes.
float tq1(Block block, int index) {
  static constexpr int kPowers[] = {1, 3, 9, 27, 81};
  const int start = index < 160 ? 0 : index < 240 ? 32 : 48;
  const int run = index < 160 ? 32 : index < 240 ? 16 : 4;
  const int within = index - start * 5;
  const int fraction = (block[start + within % run] * kPowers[within / run]) & 255;
  return times(halfAt(block + 52), fraction * 3 / 256 - 1);
}

// Each 16 codes have an unsigned float8e4m3 scale, whose NaN counts as zero.
float nvFloat4(Block block, int index) {
  const int bits = block[index / 16];
  const int exponent = (bits >> 3) & 15;
  const int significand = bits == 127 ? 0 : (bits & 7) + (exponent > 0 ? 8 : 0);
  const float halfScale = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 11);
  return times(halfScale, doubledFloat4(field(block + 4, index, 4, 8)));
}

constexpr GgufFormat kFormats[] = {
    {"gguf:q1_0", 128, 18, [](Block b, int i) { return times(halfAt(b), field(b + 2, i, 1, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int i) { return times(halfAt(b), field(b + 2, i, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int i) { return times(halfAt(b), field(b + 2, i, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](Block b, int i) { return times(halfAt(b), field(b + 4, i, 4, 16)) + halfAt(b + 2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int i) { return times(halfAt(b), fiveBits(b + 2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](Block b, int i) { return times(halfAt(b), fiveBits(b + 4, i)) + halfAt(b + 2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int i) { return times(halfAt(b), signedAt(b + 2, i)); }},
    {"gguf:q8_1", 32, 36, [](Block b, int i) { return times(halfAt(b), signedAt(b + 4, i)); }},
    {"gguf:q2_k", 256, 84, q2K},
    {"gguf:q3_k", 256, 110, q3K},
    {"gguf:q4_k", 256, 144, [](Block b, int i) { return withSixBitScales(b, i, field(b + 16, i, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Block b, int i) {
       return withSixBitScales(b, i, field(b + 48, i, 4, 32) | (field(b + 16, i, 1, 32) << 4));
     }},
    {"gguf:q6_k", 256, 210, q6K},
    {"gguf:q8_k", 256, 292, [](Block b, int i) { return times(floatAt(b), signedAt(b + 4, i)); }},
    {"gguf:iq4_nl", 32, 18,
     [](Block b, int i) { return times(halfAt(b), nonLinear(field(b + 2, i, 4, 16))); }},
    {"gguf:iq4_xs", 256, 136, iq4Xs},
    {"gguf:tq1_0", 256, 54, tq1},
    {"gguf:tq2_0", 256, 66, [](Block b, int i) { return times(halfAt(b + 64), field(b, i, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](Block b, int i) {
       return times(std::ldexp(1.0F, b[0] - 128), doubledFloat4(field(b + 1, i, 4, 16)));
     }},
    {"gguf:nvfp4", 64, 36, nvFloat4},
};

}  // namespace

const GgufFormat* findGgufFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &GgufFormat::name);
  return found != std::end(kFormats) ? found : nullptr;
}

}  // namespace plateau
