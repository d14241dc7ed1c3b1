#include "core/data_type.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/error.h"

namespace plateau {
namespace {

struct OnnxType {
  std::string_view name;
  int size;  // 0 where the runtime lacks the type.
};

constexpr std::array<OnnxType, 27> kOnnxTypes{{
    {"undefined", 0},      {"float32", 4},  {"uint8", 1},        {"int8", 1},           {"uint16", 2},
    {"int16", 2},          {"int32", 4},    {"int64", 8},        {"string", 4},         {"bool", 1},
    {"float16", 2},        {"float64", 8},  {"uint32", 4},       {"uint64", 8},         {"complex64", 0},
    {"complex128", 0},     {"bfloat16", 0}, {"float8e4m3fn", 0}, {"float8e4m3fnuz", 0}, {"float8e5m2", 0},
    {"float8e5m2fnuz", 0}, {"uint4", 1},    {"int4", 1},         {"float4e2m1", 0},     {"float8e8m0", 0},
    {"uint2", 0},          {"int2", 0},
}};

}  // namespace

int elementSize(DataType type) { return isSequence(type) ? 1 : kOnnxTypes[static_cast<int>(type)].size; }

uint64_t byteSize(DataType type, int64_t elements) {
  return kNibbleTypes.contains(type) ? (elements + 1) / 2 : elements * elementSize(type);
}

std::string_view typeName(DataType type) {
  return isSequence(type) ? "sequence" : kOnnxTypes[static_cast<int>(type)].name;
}

DataType typeFromOnnx(int64_t code) {
  if (code <= 0) fail(ErrorCode::InvalidModel, "{} is not an element type", code);
  if (code >= std::ssize(kOnnxTypes)) unsupported("element type {} is not supported", code);
  if (kOnnxTypes[code].size == 0) unsupported("the element type {} is not supported", kOnnxTypes[code].name);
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
  // The units include the implicit leading bit, so a round-up carries into the exponent.
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::nearbyint(magnitude * toUnits)));
}

}  // namespace plateau
