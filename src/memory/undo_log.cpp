#include "memory/undo_log.h"

#include <algorithm>
#include <cstring>

namespace plateau {
namespace {

// The buffer starts with the number of bytes in use. Each edit is followed by the bytes that it saved.
struct Edit {
  std::span<std::byte> shifted;
  size_t shift;
  std::span<std::byte> overwritten;
};

template <typename T>
T readAt(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void writeAt(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace

void rotateBytes(std::span<std::byte> bytes, size_t shift) {
  // std::rotate would move one byte at a time.
  std::byte moved[4096];
  for (size_t count = 0; shift > 0; shift -= count) {
    count = std::min(shift, sizeof moved);
    std::memcpy(moved, bytes.data(), count);
    std::memmove(bytes.data(), bytes.data() + count, bytes.size() - count);
    std::memcpy(bytes.data() + bytes.size() - count, moved, count);
  }
}

int64_t UndoLog::bytesFor(int64_t edits, int64_t overwrittenBytes) {
  return int64_t{sizeof(size_t)} + edits * int64_t{sizeof(Edit)} + overwrittenBytes;
}

void UndoLog::clear() { writeAt(buffer_, sizeof(size_t)); }

void UndoLog::edit(std::span<std::byte> shifted, size_t shift, std::span<std::byte> overwritten) {
  rotateBytes(shifted, shift);
  const auto used = readAt<size_t>(buffer_);
  writeAt(buffer_ + used, Edit{shifted, shift, overwritten});
  std::ranges::copy(overwritten, buffer_ + used + sizeof(Edit));
  writeAt(buffer_, used + sizeof(Edit) + overwritten.size());
}

template <typename Visit>
void UndoLog::forEachEdit(const Visit& visit) {
  const std::byte* const end = buffer_ + readAt<size_t>(buffer_);
  for (std::byte* at = buffer_ + sizeof(size_t); at != end;) {
    const auto edit = readAt<Edit>(at);
    visit(edit, at + sizeof(Edit));
    at += sizeof(Edit) + edit.overwritten.size();
  }
}

void UndoLog::undo() {
  forEachEdit([](const Edit& edit, std::byte* saved) {
    std::swap_ranges(edit.overwritten.begin(), edit.overwritten.end(), saved);
    if (edit.shift > 0) rotateBytes(edit.shifted, edit.shifted.size() - edit.shift);
  });
}

void UndoLog::redo() {
  forEachEdit([](const Edit& edit, std::byte* saved) {
    rotateBytes(edit.shifted, edit.shift);
    std::swap_ranges(edit.overwritten.begin(), edit.overwritten.end(), saved);
  });
}

}  // namespace plateau
