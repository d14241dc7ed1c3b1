#include "onnx/tensor_reader.h"

#include <charconv>
#include <cstring>

#include "core/error.h"

namespace plateau::onnx {
namespace {

// TensorProto's fields.
enum : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

// The repeated field that lists a type's elements where there is no raw data.
struct ListField {
  int number;
  int width;
};

ListField listField(DataType type) {
  switch (type) {
    case DataType::Float32:
      return {kFloatData, 4};
    case DataType::Float64:
      return {kDoubleData, 8};
    case DataType::Int64:
      return {kInt64Data, 0};
    case DataType::UInt32:
    case DataType::UInt64:
      return {kUInt64Data, 0};
    default:
      return {kInt32Data, 0};
  }
}

uint64_t parseSize(const std::string& text) {
  int64_t size = -1;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), size);
  require(result.ptr == text.data() + text.size() && size >= 0, "'{}' is not an offset or a length", text);
  return size;
}

}  // namespace

Value* TensorReader::read(FileRange message) {
  Shape shape;
  std::string name;
  int64_t typeCode = 0;
  std::optional<FileRange> raw;
  bool isExternal = false;
  for (Fields field(window_, message); field.next();) {
    if (field.number() == kDims)
      field.forEachNumber(0, [&](uint64_t dim) { shape.push(static_cast<int64_t>(dim)); });
    if (field.number() == kDataType) typeCode = field.integer();
    if (field.number() == kName) name = field.text();
    if (field.number() == kRawData) raw = field.range();
    if (field.number() == kDataLocation) isExternal = field.integer() == 1;
  }
  Value* value = model_.addConstant(typeFromOnnx(typeCode), shape);
  value->name = std::move(name);
  Constant& constant = *value->constant;
  if (value->type == DataType::String) {
    readStrings(message, constant);
    return value;
  }
  const uint64_t bytes = constant.tensor.bytes();
  if (isExternal) raw = externalRange(message, bytes);
  constant.source =
      raw && (raw->length > 0 || isExternal) ? WeightSource{*raw} : listedSource(message, constant.tensor);
  require(!constant.source->isRaw || constant.source->range.length == bytes,
          "the {} tensor '{}' of shape {} needs {} bytes, but has {}", value->type, value->name, shape, bytes,
          constant.source->range.length);
  return value;
}

FileRange TensorReader::externalRange(FileRange message, uint64_t bytes) {
  FileRange range{0, 0, bytes};
  std::string location;
  for (Fields field(window_, message); field.next();) {
    if (field.number() != kExternalData) continue;
    std::string key;
    std::string text;
    for (Fields entry(window_, field.range()); entry.next();) {
      if (entry.number() <= 2) (entry.number() == 1 ? key : text) = entry.text();
    }
    if (key == "location") location = text;
    if (key == "offset") range.offset = parseSize(text);
    // Some writers give 0 for a length that they leave to the shape.
    if (key == "length" && parseSize(text) != 0) range.length = parseSize(text);
  }
  require(!location.empty(), "a tensor with external data names no file");
  int& file = files_[location];
  if (file == 0) {
    model_.externalLocations.push_back(location);
    file = static_cast<int>(model_.externalLocations.size());
  }
  range.file = file;
  return range;
}

void TensorReader::readStrings(FileRange message, Constant& constant) {
  std::vector<uint32_t> indices;
  for (Fields field(window_, message); field.next();) {
    if (field.number() == kStringData) indices.push_back(model_.strings.intern(field.text()));
  }
  require(std::ssize(indices) == constant.tensor.count(), "a string tensor of shape {} has {} elements",
          constant.tensor.shape, indices.size());
  std::copy(indices.begin(), indices.end(), reinterpret_cast<uint32_t*>(allocateElements(constant)));
}

WeightSource TensorReader::listedSource(FileRange message, const Tensor& tensor) {
  const ListField list = listField(tensor.type);
  uint64_t count = 0;
  int parts = 0;
  std::optional<FileRange> packedReals;
  for (Fields field(window_, message); field.next();) {
    if (field.number() != list.number) continue;
    ++parts;
    if (list.width != 0 && field.hasRange() && field.range().length % list.width == 0) {
      packedReals = field.range();
      count += packedReals->length / list.width;
    } else {
      field.forEachNumber(list.width, [&](uint64_t) { ++count; });
    }
  }
  require(count * elementSize(tensor.type) == tensor.bytes(), "a {} tensor of shape {} has {} elements",
          tensor.type, tensor.shape, count);
  // One packed list of reals is byte for byte what raw data would be.
  return parts == 1 && packedReals ? WeightSource{*packedReals} : WeightSource{message, false};
}

void checkWeight(const Files& files, const Model& model, const Value& weight) {
  if (!weight.constant->source) return;
  const FileRange range = weight.constant->source->range;
  if (range.file == 0 || range.offset + range.length <= files.size(range.file)) return;
  fail(ErrorCode::InvalidModel,
       "the external data file '{}' is cut off or belongs to another model: it has {} bytes, but '{}' ends "
       "at byte {}",
       model.externalLocations[range.file - 1], files.size(range.file), weight.name,
       range.offset + range.length);
}

void readWeight(const Files& files, const WeightSource& source, DataType type, std::byte* destination) {
  if (source.isRaw) {
    if (source.range.length == 0) return;
    return files.read(source.range.file, source.range.offset,
                      {destination, static_cast<size_t>(source.range.length)});
  }
  const ListField list = listField(type);
  const size_t size = elementSize(type);
  const auto store = [&](uint64_t bits) {
    for (size_t byte = 0; byte < size; ++byte) *destination++ = static_cast<std::byte>(bits >> (8 * byte));
  };
  FileWindow window(files);
  for (Fields field(window, source.range); field.next();) {
    if (field.number() == list.number) field.forEachNumber(list.width, std::cref(store));
  }
}

}  // namespace plateau::onnx
