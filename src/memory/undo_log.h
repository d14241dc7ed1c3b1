#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace plateau {

// Lets an operator change a stream's state in place, although a step that fails must leave it as it was.
//
// This is a view of a buffer that holds a record of each edit, with the bytes that it overwrote. The buffer
// may move. The state must not.
class UndoLog {
 public:
  // The size of a log of so many edits, which overwrite so many bytes in all.
  static int64_t bytesFor(int64_t edits, int64_t overwrittenBytes);

  explicit UndoLog(std::byte* buffer) : buffer_(buffer) {}

  void clear();
  // Rotates `shifted` towards its start by `shift` bytes, and then saves `overwritten`, which the caller may
  // write to afterwards. No two edits may touch the same bytes.
  void edit(std::span<std::byte> shifted, size_t shift, std::span<std::byte> overwritten);
  // Each must be followed by the other, if by anything.
  void undo();
  void redo();

 private:
  template <typename Visit>
  void forEachEdit(const Visit& visit);

  std::byte* buffer_;
};

// Moves the first `shift` bytes to the end, and the rest to the start.
void rotateBytes(std::span<std::byte> bytes, size_t shift);

}  // namespace plateau
