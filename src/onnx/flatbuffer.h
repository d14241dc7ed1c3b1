#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "onnx/protobuf.h"

namespace plateau::onnx {

// A table of a FlatBuffers file, read through the window. Fields go by their number in the schema. Every
// offset is checked, and one that leaves the file fails with InvalidModel. A field that is absent reads as
// zero or as empty, and so does every field of an absent table.
class FlatTable {
 public:
  static FlatTable root(FileWindow& window);

  bool isPresent() const { return at_ != 0; }
  // The bits of a number of `bytes` bytes.
  uint64_t number(int field, int bytes) const;
  std::string text(int field) const { return textAt(target(field)); }
  FlatTable table(int field) const { return {*window_, target(field)}; }

  // Where the elements of a vector lie.
  FileRange vector(int field, int elementBytes) const { return vectorAt(target(field), elementBytes); }
  // These call `visit` with each element of a vector.
  template <typename Visit>
  void forEachNumber(int field, int bytes, const Visit& visit) const {
    const FileRange range = vector(field, bytes);
    for (uint64_t at = range.offset; at < range.offset + range.length; at += bytes)
      visit(numberAt(at, bytes));
  }
  void forEachText(int field, const std::function<void(std::string)>& visit) const;
  void forEachTable(int field, const std::function<void(const FlatTable&)>& visit) const;

 private:
  FlatTable(FileWindow& window, uint64_t at) : window_(&window), at_(at) {}

  // These three give 0 for a field that is absent.
  uint64_t place(int field) const;
  uint64_t target(int field) const;
  uint64_t follow(uint64_t at) const { return at == 0 ? 0 : at + numberAt(at, 4); }
  uint64_t numberAt(uint64_t at, int bytes) const;
  FileRange vectorAt(uint64_t at, int elementBytes) const;
  std::string textAt(uint64_t at) const;
  void requireInside(uint64_t at, uint64_t bytes) const;

  FileWindow* window_;
  uint64_t at_;
};

}  // namespace plateau::onnx
