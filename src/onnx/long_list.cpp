#include "onnx/long_list.h"

#include <bit>
#include <functional>
#include <memory>
#include <string>

namespace plateau::onnx {
namespace {

// AttributeProto's fields.
enum : uint8_t { kName = 1, kFloats = 7, kInts = 8, kStrings = 9, kDocString = 13, kType = 20 };

constexpr uint64_t kLeastBytes = 1024;

class ListInFile final : public LongList {
 public:
  ListInFile(const Files& files, FileRange message) : files_(files), message_(message) {}

  void forEach(const Visitor& visitor) const override {
    const auto takeInteger = [&](uint64_t bits) { visitor.integer(static_cast<int64_t>(bits)); };
    const auto takeReal = [&](uint64_t bits) {
      visitor.real(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    };
    FileWindow window(files_);
    for (Fields field(window, message_); field.next();) {
      if (field.number() == kInts) field.forEachNumber(0, std::cref(takeInteger));
      if (field.number() == kFloats) field.forEachNumber(4, std::cref(takeReal));
      if (field.number() == kStrings) visitor.text(field.text());
    }
  }

 private:
  const Files& files_;
  FileRange message_;
};

}  // namespace

std::optional<Attribute> readLongList(FileWindow& window, FileRange message) {
  if (message.length < kLeastBytes) return std::nullopt;
  Attribute attribute;
  int listField = 0;
  size_t size = 0;
  const auto countOne = [&](uint64_t) { ++size; };
  for (Fields field(window, message); field.next();) {
    const int number = field.number();
    if (number == kName) attribute.name = field.text();
    if (number == kName || number == kDocString || number == kType) continue;
    if (number < kFloats || number > kStrings || (listField != 0 && number != listField)) return std::nullopt;
    listField = number;
    if (number == kStrings) {
      ++size;
    } else {
      field.forEachNumber(number == kFloats ? 4 : 0, std::cref(countOne));
    }
  }
  if (listField == 0) return std::nullopt;
  const auto list = std::make_shared<ListInFile>(window.files(), message);
  using enum LongList::Kind;
  list->kind = listField == kInts ? Integers : listField == kFloats ? Reals : Texts;
  list->size = size;
  list->position = message.offset;
  attribute.longList = list;
  return attribute;
}

}  // namespace plateau::onnx
