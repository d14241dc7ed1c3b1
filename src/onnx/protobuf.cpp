#include "onnx/protobuf.h"

#include <algorithm>
#include <bit>

#include "core/error.h"

namespace plateau::onnx {
namespace {

[[noreturn]] void failDamaged(uint64_t offset) {
  fail(ErrorCode::InvalidModel, "the file is not an ONNX model, or is damaged at byte {}", offset);
}

}  // namespace

FileWindow::FileWindow(const Files& files)
    : files_(files), size_(files.size(0)), workLeft_(30'000'000 + 8 * size_) {}

void FileWindow::slideTo(uint64_t offset) {
  const auto length = static_cast<size_t>(std::min<uint64_t>(kBytes, size_ - offset));
  // The window stays empty if the read fails.
  filled_ = 0;
  files_.read(0, offset, {bytes_, length});
  start_ = offset;
  filled_ = length;
}

void FileWindow::spend(uint64_t work) {
  if (work > workLeft_) fail(ErrorCode::Limit, "the model's functions expand to far more than its size");
  workLeft_ -= work;
}

uint64_t Fields::readNumber(int width) {
  uint64_t value = 0;
  for (int index = 0; index < 10 && at_ < end_; ++index) {
    const uint64_t byte = window_.byteAt(at_++);
    value |= width == 0 ? (byte & 0x7F) << (7 * index) : byte << (8 * index);
    if (width == 0 ? byte < 0x80 : index + 1 == width) return value;
  }
  if (at_ == window_.whole().length) {
    fail(ErrorCode::InvalidModel, "the file is cut off at byte {}, or is not an ONNX model: fetch it again",
         at_);
  }
  failDamaged(at_);
}

bool Fields::next() {
  if (at_ == end_) return false;
  window_.spend(1);
  const uint64_t key = readNumber(0);
  if (key < 8 || key > UINT32_MAX) failDamaged(at_);
  number_ = static_cast<int>(key >> 3);
  wire_ = static_cast<Wire>(key & 7);
  switch (wire_) {
    case Wire::Varint:
      value_ = readNumber(0);
      return true;
    case Wire::Fixed32:
      value_ = readNumber(4);
      return true;
    case Wire::Fixed64:
      value_ = readNumber(8);
      return true;
    case Wire::Bytes:
      value_ = readNumber(0);
      if (value_ <= end_ - at_) {
        at_ += value_;
        return true;
      }
      if (end_ == window_.whole().length) {
        fail(ErrorCode::InvalidModel,
             "the file is cut off, or is not an ONNX model: it has {} bytes, but a part of it ends at byte "
             "{}. "
             "Fetch it again",
             end_, at_ + std::min<uint64_t>(value_, INT64_MAX / 2));
      }
  }
  failDamaged(at_);
}

void Fields::expect(Wire wire) const {
  if (wire_ != wire) failDamaged(at_);
}

int64_t Fields::integer() const {
  expect(Wire::Varint);
  return static_cast<int64_t>(value_);
}

float Fields::real() const {
  expect(Wire::Fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(value_));
}

FileRange Fields::range() const {
  expect(Wire::Bytes);
  return {0, at_ - value_, value_};
}

std::string Fields::text() const {
  constexpr uint64_t kLongest = uint64_t{1} << 28;
  const FileRange bytes = range();
  if (bytes.length > kLongest) fail(ErrorCode::Limit, "a string of {} bytes is too long", bytes.length);
  window_.spend(bytes.length / 8);
  std::string text(static_cast<size_t>(bytes.length), '\0');
  for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(window_.byteAt(bytes.offset + i));
  return text;
}

void Fields::forEachNumber(int width, const std::function<void(uint64_t)>& visit) const {
  if (!hasRange()) {
    const Wire fixed = width == 4 ? Wire::Fixed32 : Wire::Fixed64;
    expect(width == 0 ? Wire::Varint : fixed);
    return visit(value_);
  }
  window_.spend(value_);
  for (Fields packed(window_, range()); packed.at_ < packed.end_;) visit(packed.readNumber(width));
}

}  // namespace plateau::onnx
