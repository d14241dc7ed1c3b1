#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/files.h"

namespace plateau::onnx {

// Reads the model file through a small window, so that the file need not be in the heap.
class FileWindow {
 public:
  // It may read this far past the last byte that is asked for.
  static constexpr size_t kBytes = 2048;

  explicit FileWindow(const Files& files);

  const Files& files() const { return files_; }
  FileRange whole() const { return {0, 0, size_}; }
  uint8_t byteAt(uint64_t offset) {
    if (offset - start_ >= filled_) slideTo(offset);
    return static_cast<uint8_t>(bytes_[offset - start_]);
  }
  // Functions are read again at every call, so a small file could ask for endless reading. This
  // fails with Limit when far more has been read than the file holds.
  void spend(uint64_t work);

 private:
  void slideTo(uint64_t offset);

  const Files& files_;
  uint64_t size_;
  uint64_t workLeft_;
  uint64_t start_ = 0;
  uint64_t filled_ = 0;
  std::byte bytes_[kBytes];
};

// Steps through the fields of one protobuf message. Anything malformed fails with InvalidModel.
class Fields {
 public:
  Fields(FileWindow& window, FileRange message)
      : window_(window), at_(message.offset), end_(message.offset + message.length) {}

  bool next();
  int number() const { return number_; }

  int64_t integer() const;
  float real() const;
  std::string text() const;
  // The bytes of a message, a string or a packed list.
  FileRange range() const;
  bool hasRange() const { return wire_ == Wire::Bytes; }
  // The elements of a repeated field, packed or not. `width` is 4 or 8 bytes, or 0 for varints.
  void forEachNumber(int width, const std::function<void(uint64_t)>& visit) const;

 private:
  enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

  uint64_t readNumber(int width);
  void expect(Wire wire) const;

  FileWindow& window_;
  uint64_t at_;
  uint64_t end_;
  int number_ = 0;
  Wire wire_ = Wire::Varint;
  // A number's bits, or the length of the bytes that end at `at_`.
  uint64_t value_ = 0;
};

}  // namespace plateau::onnx
