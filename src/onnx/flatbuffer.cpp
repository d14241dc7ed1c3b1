#include "onnx/flatbuffer.h"

#include "core/error.h"

namespace plateau::onnx {

FlatTable FlatTable::root(FileWindow& window) { return {window, FlatTable(window, 0).numberAt(0, 4)}; }

void FlatTable::requireInside(uint64_t at, uint64_t bytes) const {
  const uint64_t size = window_->whole().length;
  if (at > size || bytes > size - at)
    fail(ErrorCode::InvalidModel,
         "the file is cut off or damaged: it points past its {} bytes. Fetch it again", size);
}

uint64_t FlatTable::numberAt(uint64_t at, int bytes) const {
  requireInside(at, bytes);
  // Many offsets can lead to one place, so a small file could ask for endless reading.
  window_->spend(1);
  uint64_t value = 0;
  for (int byte = 0; byte < bytes; ++byte) value |= uint64_t{window_->byteAt(at + byte)} << (8 * byte);
  return value;
}

// A table starts with the distance back to its layout: that layout's size, the table's, and each field's
// offset.
uint64_t FlatTable::place(int field) const {
  if (!isPresent()) return 0;
  const uint64_t layout = at_ - static_cast<int32_t>(numberAt(at_, 4));
  const uint64_t entry = 4 + 2 * static_cast<uint64_t>(field);
  const uint64_t offset = entry < numberAt(layout, 2) ? numberAt(layout + entry, 2) : 0;
  return offset == 0 ? 0 : at_ + offset;
}

uint64_t FlatTable::target(int field) const { return follow(place(field)); }

uint64_t FlatTable::number(int field, int bytes) const {
  const uint64_t at = place(field);
  return at == 0 ? 0 : numberAt(at, bytes);
}

FileRange FlatTable::vectorAt(uint64_t at, int elementBytes) const {
  if (at == 0) return {};
  const FileRange range{0, at + 4, numberAt(at, 4) * elementBytes};
  requireInside(range.offset, range.length);
  return range;
}

std::string FlatTable::textAt(uint64_t at) const {
  const FileRange range = vectorAt(at, 1);
  window_->spend(range.length);
  std::string text(static_cast<size_t>(range.length), '\0');
  for (size_t index = 0; index < text.size(); ++index)
    text[index] = static_cast<char>(window_->byteAt(range.offset + index));
  return text;
}

void FlatTable::forEachText(int field, const std::function<void(std::string)>& visit) const {
  const FileRange range = vector(field, 4);
  for (uint64_t at = range.offset; at < range.offset + range.length; at += 4) visit(textAt(follow(at)));
}

void FlatTable::forEachTable(int field, const std::function<void(const FlatTable&)>& visit) const {
  const FileRange range = vector(field, 4);
  for (uint64_t at = range.offset; at < range.offset + range.length; at += 4) visit({*window_, follow(at)});
}

}  // namespace plateau::onnx
