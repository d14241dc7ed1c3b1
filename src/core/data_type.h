#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace plateau {

// The numbers are ONNX's TensorProto.DataType.
enum class DataType : uint8_t {
  Undefined = 0,  // At run time: an optional that holds nothing.
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,  // A uint32 index into the session's StringTable.
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
  // *Encoded* types, which no model declares: a key-value cache of the first type that a stream keeps as the
  // second, and views of it. kernels/movement/encoded_rows.h has their layout.
  Float32AsFloat16 = 0x3D,
  Float32AsInt8 = 0x3E,
  Float16AsInt8 = 0x3F,
  // Added to an element type. A sequence is one rank-1 tensor of bytes that holds all of its items.
  Sequence = 0x40,
};

inline constexpr DataType kLastOnnxType = DataType::Float6E3M2;

constexpr DataType sequenceOf(DataType element) {
  return static_cast<DataType>(static_cast<int>(element) | static_cast<int>(DataType::Sequence));
}
constexpr bool isSequence(DataType type) { return type >= DataType::Sequence; }
constexpr DataType elementOf(DataType sequence) {
  return static_cast<DataType>(static_cast<int>(sequence) & ~static_cast<int>(DataType::Sequence));
}

constexpr bool isEncoded(DataType type) { return type >= DataType::Float32AsFloat16 && !isSequence(type); }
// The type that the model sees, and the type of the elements in memory. They differ only for encoded types.
constexpr DataType decodedType(DataType type) {
  if (!isEncoded(type)) return type;
  return type == DataType::Float16AsInt8 ? DataType::Float16 : DataType::Float32;
}
constexpr DataType storedType(DataType type) {
  if (!isEncoded(type)) return type;
  return type == DataType::Float32AsFloat16 ? DataType::Float16 : DataType::Int8;
}

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= 1U << static_cast<int>(type);
  }
  constexpr bool contains(DataType type) const {
    return static_cast<int>(type) < 32 && ((bits_ >> static_cast<int>(type)) & 1U) != 0;
  }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint32_t bits_ = 0;
};

inline constexpr TypeSet kFloatTypes{DataType::Float16, DataType::BFloat16, DataType::Float32,
                                     DataType::Float64};
inline constexpr TypeSet kSignedTypes{DataType::Int8, DataType::Int16, DataType::Int32, DataType::Int64};
inline constexpr TypeSet kUnsignedTypes{DataType::UInt8, DataType::UInt16, DataType::UInt32,
                                        DataType::UInt64};
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumberTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kIndexTypes{DataType::Int32, DataType::Int64};
inline constexpr TypeSet kByteTypes{DataType::Int8, DataType::UInt8};
inline constexpr TypeSet kNibbleTypes{DataType::Int4, DataType::UInt4};
// Floats of eight bits or fewer. They are stored, cast and quantised to, but nothing computes in them.
inline constexpr TypeSet kTinyFloatTypes{
    DataType::Float8E4M3FN, DataType::Float8E4M3FNUZ, DataType::Float8E5M2, DataType::Float8E5M2FNUZ,
    DataType::Float8E8M0,   DataType::Float6E2M3,     DataType::Float6E3M2, DataType::Float4E2M1};
// Elements of less than a byte, packed from the lowest bit up. Such a tensor is always contiguous.
inline constexpr TypeSet kSubByteTypes =
    kNibbleTypes | TypeSet{DataType::Int2, DataType::UInt2, DataType::Float4E2M1, DataType::Float6E2M3,
                           DataType::Float6E3M2};

// Bytes per element; 1 for sequences and for kSubByteTypes, whose sizes come from byteSize.
int elementSize(DataType type);
int elementBits(DataType type);
uint64_t byteSize(DataType type, int64_t elements);
// As the JavaScript API spells it: "float32".
std::string_view typeName(DataType type);
// Fails with Unsupported for ONNX types that have no DataType, such as complex64.
DataType typeFromOnnx(int64_t code);

float halfToFloat(uint16_t bits);
// Rounds to nearest, ties to even, in one step from the double.
uint16_t halfFromDouble(double value);

}  // namespace plateau
