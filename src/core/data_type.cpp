#include "core/data_type.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/error.h"

namespace plateau {
namespace {

struct OnnxType {
  std::string_view name;
  int bits;  // 0 where the runtime lacks the type.
};

constexpr std::array<OnnxType, 29> kOnnxTypes{{
    {"undefined", 0},      {"float32", 32},  {"uint8", 8},        {"int8", 8},           {"uint16", 16},
    {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 32},        {"bool", 8},
    {"float16", 16},       {"float64", 64},  {"uint32", 32},      {"uint64", 64},        {"complex64", 0},
    {"complex128", 0},     {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
    {"uint2", 2},          {"int2", 2},      {"float6e2m3", 6},   {"float6e3m2", 6},
}};

}  // namespace

int elementBits(DataType type) {
  return isSequence(type) ? 8 : kOnnxTypes[static_cast<int>(storedType(type))].bits;
}

int elementSize(DataType type) { return (elementBits(type) + 7) / 8; }

uint64_t byteSize(DataType type, int64_t elements) { return ((elements * elementBits(type)) + 7) / 8; }

std::string_view typeName(DataType type) {
  return isSequence(type) ? "sequence" : kOnnxTypes[static_cast<int>(decodedType(type))].name;
}

DataType typeFromOnnx(int64_t code) {
  if (code <= 0) fail(ErrorCode::InvalidModel, "{} is not an element type", code);
  if (code >= std::ssize(kOnnxTypes)) unsupported("element type {} is not supported", code);
  if (kOnnxTypes[code].bits == 0) unsupported("the element type {} is not supported", kOnnxTypes[code].name);
  return static_cast<DataType>(code);
}

float halfToFloat(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  // Scaling moves the exponent to float's bias and normalises subnormals in one step.
  const float value = magnitude >= (0x7C00U << 13) ? std::bit_cast<float>(magnitude | 0x7F800000U)
                                                   : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -value : value;
}

uint16_t halfFromDouble(double value) {
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 65520.0) return sign | 0x7C00;
  const int exponent =
      magnitude < 0x1p-14 ? -14 : static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
  const double toUnits = std::bit_cast<double>(static_cast<uint64_t>(1023 + 10 - exponent) << 52);
  // This counts the value in steps of its last bit, leading 1 included. Adding that to the exponent's bits
  // is right even when rounding reaches the next power of two.
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::nearbyint(magnitude * toUnits)));
}

}  // namespace plateau
