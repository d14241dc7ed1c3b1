#include "onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "core/error.h"
#include "core/narrow_types.h"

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

// A list has an entry for each element of these, though their raw data is packed.
constexpr TypeSet kSixBitTypes{DataType::Float6E2M3, DataType::Float6E3M2};

// Counting integers means reading them all, so a long list of them may be left for readWeight to count.
enum class LongLists : uint8_t { Count, Skip };
constexpr uint64_t kLongListBytes = uint64_t{16} * 1024;

WeightSource listedSource(FileWindow& window, FileRange message, const Tensor& tensor, LongLists longLists) {
  const ListField list = listField(tensor.type);
  uint64_t count = 0;
  uint64_t skippedBytes = 0;
  int parts = 0;
  std::optional<FileRange> packedReals;
  const auto countOne = [&](uint64_t) { ++count; };
  for (Fields field(window, message); field.next();) {
    if (field.number() != list.number) continue;
    ++parts;
    if (list.width != 0 && field.hasRange() && field.range().length % list.width == 0) {
      packedReals = field.range();
      count += packedReals->length / list.width;
    } else if (longLists == LongLists::Skip && list.width == 0 && field.hasRange() &&
               field.range().length > kLongListBytes) {
      skippedBytes += field.range().length;
    } else {
      field.forEachNumber(list.width, std::cref(countOne));
    }
  }
  const uint64_t needed =
      kSixBitTypes.contains(tensor.type) ? tensor.count() : tensor.bytes() / elementSize(tensor.type);
  // An integer takes at least a byte.
  if (skippedBytes > 0 && needed <= count + skippedBytes) return {message, false};
  if (skippedBytes > 0) return listedSource(window, message, tensor, LongLists::Count);
  require(count == needed, "a {} tensor of shape {} has {} elements", tensor.type, tensor.shape, count);
  // One packed list of reals is byte for byte what raw data would be.
  return parts == 1 && packedReals ? WeightSource{*packedReals} : WeightSource{message, false};
}

// What a TensorProto says of its elements. Reading one allocates nothing.
struct StoredTensor {
  StoredTensor(FileWindow& window, FileRange message) : message(message) {
    int64_t typeCode = 0;
    const auto addDim = [&](uint64_t dim) { tensor.shape.push(static_cast<int64_t>(dim)); };
    for (Fields field(window, message); field.next();) {
      if (field.number() == kDims) field.forEachNumber(0, std::cref(addDim));
      if (field.number() == kDataType) typeCode = field.integer();
      if (field.number() == kRawData) raw = field.range();
      if (field.number() == kDataLocation) isExternal = field.integer() == 1;
    }
    tensor.type = typeFromOnnx(typeCode);
  }

  // For numbers that are in the model's own file.
  WeightSource source(FileWindow& window, LongLists longLists = LongLists::Count) const {
    return raw.length > 0 ? WeightSource{raw} : listedSource(window, message, tensor, longLists);
  }

  FileRange message;
  Tensor tensor;
  FileRange raw{};
  bool isExternal = false;
};

void checkLength(const WeightSource& source, const Tensor& tensor, std::string_view name) {
  require(!source.isRaw || source.range.length == tensor.bytes(),
          "the {} tensor '{}' of shape {} needs {} bytes, but has {}", tensor.type, name, tensor.shape,
          tensor.bytes(), source.range.length);
}

std::string nameOf(FileWindow& window, FileRange message) {
  std::string name;
  for (Fields field(window, message); field.next();) {
    if (field.number() == kName) name = field.text();
  }
  return name;
}

// A SparseTensorProto: some values, and the position of each in a tensor that is otherwise zero.
struct SparseTensor {
  SparseTensor(FileWindow& window, FileRange message) {
    enum : uint8_t { kValues = 1, kIndices = 2, kShape = 3 };
    const auto addDim = [&](uint64_t dim) { shape.push(static_cast<int64_t>(dim)); };
    for (Fields field(window, message); field.next();) {
      if (field.number() == kValues) values.emplace(window, field.range());
      if (field.number() == kIndices) indices.emplace(window, field.range());
      if (field.number() == kShape) field.forEachNumber(0, std::cref(addDim));
    }
    require(values.has_value(), "a sparse tensor has no values");
  }

  // Calls `visit` with each value's position in the dense tensor. An index is that position, or a row of
  // one coordinate for each axis.
  template <typename Visit>
  void forEachPosition(FileWindow& window, const Visit& visit) const {
    if (!indices) return;
    const Shape dims = indices->tensor.rank() == 2 ? shape : Shape{shape.count()};
    int axis = 0;
    int64_t position = 0;
    const auto take = [&](uint64_t index) {
      require(index < static_cast<uint64_t>(dims[axis]), "a sparse tensor of shape {} has the index {}",
              shape, index);
      position = position * dims[axis] + static_cast<int64_t>(index);
      if (++axis < dims.rank()) return;
      visit(std::exchange(position, 0));
      axis = 0;
    };
    const WeightSource source = indices->source(window);
    const int size = elementSize(indices->tensor.type);
    for (uint64_t at = 0; source.isRaw && at < source.range.length; at += size) {
      uint64_t index = 0;
      for (int byte = 0; byte < size; ++byte)
        index |= uint64_t{window.byteAt(source.range.offset + at + byte)} << (8 * byte);
      take(index);
    }
    for (Fields field(window, indices->message); !source.isRaw && field.next();) {
      if (field.number() == listField(indices->tensor.type).number) field.forEachNumber(0, std::cref(take));
    }
  }

  std::optional<StoredTensor> values;
  std::optional<StoredTensor> indices;
  Shape shape;
};

// Every TensorProto has a number as its field 2, where a SparseTensorProto has a message or nothing.
bool isSparse(FileWindow& window, FileRange message) {
  for (Fields field(window, message); field.next();) {
    if (field.number() == kDataType) return field.hasRange();
  }
  return true;
}

void readSparseWeight(FileWindow& window, FileRange message, std::byte* destination) {
  const SparseTensor sparse(window, message);
  const Tensor& values = sparse.values->tensor;
  const size_t size = elementSize(values.type);
  std::byte* const end = destination + sparse.shape.count() * size;
  // The values start at the very end. Their positions ascend, so moving one never overwrites a later one.
  std::byte* next = end - values.bytes();
  readWeight(window.files(), sparse.values->source(window), values.type, next);
  std::byte* written = destination;
  sparse.forEachPosition(window, [&](int64_t position) {
    std::byte* place = destination + position * size;
    std::memmove(place, std::exchange(next, next + size), size);
    std::fill(std::exchange(written, place + size), place, std::byte{0});
  });
  std::fill(written, end, std::byte{0});
}

}  // namespace

Value* TensorReader::read(FileRange message) {
  const StoredTensor stored(window_, message);
  Value* value = model_.addConstant(stored.tensor.type, stored.tensor.shape);
  value->name = nameOf(window_, message);
  Constant& constant = *value->constant;
  if (value->type == DataType::String) {
    readStrings(message, constant);
    return value;
  }
  constant.source = stored.isExternal ? WeightSource{externalRange(message, constant.tensor.bytes())}
                                      : stored.source(window_, LongLists::Skip);
  checkLength(*constant.source, constant.tensor, value->name);
  return value;
}

Value* TensorReader::readSparse(FileRange message) {
  const SparseTensor sparse(window_, message);
  const Tensor& values = sparse.values->tensor;
  if (values.type == DataType::String || kSubByteTypes.contains(values.type))
    unsupported("sparse tensors of {} are not supported", values.type);
  Value* value = model_.addConstant(values.type, sparse.shape);
  value->name = nameOf(window_, sparse.values->message);
  const Shape indices = sparse.indices ? sparse.indices->tensor.shape : Shape{0};
  const bool hasCoordinates = !sparse.shape.empty() && indices == Shape{values.count(), sparse.shape.rank()};
  require((hasCoordinates || indices == Shape{values.count()}) &&
              (!sparse.indices || kIntegerTypes.contains(sparse.indices->tensor.type)),
          "the sparse tensor '{}' needs one integer index for each of its {} values", value->name,
          values.count());
  for (const std::optional<StoredTensor>& part : {sparse.values, sparse.indices}) {
    if (!part) continue;
    if (part->isExternal) unsupported("sparse tensors in external data are not supported");
    checkLength(part->source(window_), part->tensor, value->name);
  }
  int64_t last = -1;
  sparse.forEachPosition(window_, [&](int64_t position) {
    require(std::exchange(last, position) < position, "the indices of the sparse tensor '{}' do not ascend",
            value->name);
  });
  value->constant->source = WeightSource{message, false};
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

void checkElements(const Files& files, const WeightSource& source) {
  if (source.isRaw) return;
  FileWindow window(files);
  if (!isSparse(window, source.range)) StoredTensor(window, source.range).source(window);
}

void readWeight(const Files& files, const WeightSource& source, DataType type, std::byte* destination) {
  if (source.isRaw) {
    if (source.range.length == 0) return;
    return files.read(source.range.file, source.range.offset,
                      {destination, static_cast<size_t>(source.range.length)});
  }
  FileWindow window(files);
  if (isSparse(window, source.range)) return readSparseWeight(window, source.range, destination);
  checkElements(files, source);
  const ListField list = listField(type);
  const size_t size = elementSize(type);
  int64_t stored = 0;
  const auto store = [&](uint64_t bits) {
    if (kSixBitTypes.contains(type)) return storeBits(destination, stored++, 6, static_cast<uint32_t>(bits));
    for (size_t byte = 0; byte < size; ++byte) *destination++ = static_cast<std::byte>(bits >> (8 * byte));
  };
  for (Fields field(window, source.range); field.next();) {
    if (field.number() == list.number) field.forEachNumber(list.width, std::cref(store));
  }
}

}  // namespace plateau::onnx
