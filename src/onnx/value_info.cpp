#include "onnx/value_info.h"

#include <algorithm>

#include "core/error.h"

namespace plateau::onnx {
namespace {

void readDimension(FileWindow& window, FileRange message, ValueInfo& info) {
  enum : uint8_t { kValue = 1, kParam = 2 };
  info.dims.push(ValueInfo::kOpen);
  info.dimNames.emplace_back();
  for (Fields field(window, message); field.next();) {
    if (field.number() == kValue) info.dims.back() = std::max(field.integer(), ValueInfo::kOpen);
    if (field.number() == kParam) info.dimNames.back() = field.text();
  }
}

void readTensorType(FileWindow& window, FileRange message, ValueInfo& info) {
  enum : uint8_t { kElementType = 1, kShape = 2, kShapeDim = 1 };
  for (Fields field(window, message); field.next();) {
    if (field.number() == kElementType) {
      const int64_t code = field.integer();
      if (code > 0 && code <= static_cast<int>(kLastOnnxType)) info.type = static_cast<DataType>(code);
    }
    if (field.number() != kShape) continue;
    info.hasRank = true;
    for (Fields dim(window, field.range()); dim.next();) {
      if (dim.number() == kShapeDim) readDimension(window, dim.range(), info);
    }
  }
}

void readMapType(FileWindow& window, FileRange message, ValueInfo& info) {
  enum : uint8_t { kValueType = 2, kTypeTensor = 1 };
  ValueInfo values;
  for (Fields field(window, message); field.next();) {
    if (field.number() != kValueType) continue;
    for (Fields type(window, field.range()); type.next();) {
      if (type.number() == kTypeTensor) readTensorType(window, type.range(), values);
    }
  }
  declareMap(static_cast<int64_t>(values.type), info);
}

}  // namespace

void declareMap(int64_t valueType, ValueInfo& info) {
  if (valueType != static_cast<int64_t>(DataType::Float32)) return;
  info.type = DataType::String;
  info.hasRank = true;
  info.dims = {ValueInfo::kOpen, 2};
  info.dimNames = {"", ""};
}

void readValueInfo(FileWindow& window, FileRange message, ValueInfo& info) {
  enum : uint8_t { kName = 1, kType = 2, kTypeTensor = 1, kTypeMap = 5 };
  for (Fields field(window, message); field.next();) {
    if (field.number() == kName) info.name = field.text();
    if (field.number() != kType) continue;
    for (Fields type(window, field.range()); type.next();) {
      if (type.number() == kTypeTensor) readTensorType(window, type.range(), info);
      if (type.number() == kTypeMap) readMapType(window, type.range(), info);
    }
  }
}

}  // namespace plateau::onnx
