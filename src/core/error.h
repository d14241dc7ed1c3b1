#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/data_type.h"

namespace plateau {

class Shape;

enum class ErrorCode : uint8_t { OutOfMemory, InvalidModel, Unsupported, InvalidInput, Limit };

// A value for one "{}" of a message.
struct FormatArg {
  enum class Kind : uint8_t { Integer, Real, Text, Dims };

  template <std::integral T>
  FormatArg(T value) : kind(Kind::Integer), integer(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  FormatArg(T value) : kind(Kind::Real), real(value) {}
  template <std::convertible_to<std::string_view> T>
  FormatArg(const T& value) : kind(Kind::Text), text(value) {}
  FormatArg(DataType type) : kind(Kind::Text), text(typeName(type)) {}
  FormatArg(const Shape& shape) : kind(Kind::Dims), dims(&shape) {}

  Kind kind;
  union {
    int64_t integer;
    double real;
    std::string_view text;
    const Shape* dims;
  };
};

// Text of bounded length that needs no heap. What does not fit is cut.
class Message {
 public:
  void append(std::string_view more);
  void format(const char* pattern, std::initializer_list<FormatArg> args);
  std::string_view text() const { return {chars_, size_}; }
  bool empty() const { return size_ == 0; }

 private:
  char chars_[600];
  size_t size_ = 0;
};

// The one thing that Plateau throws. It owns no heap, so it can report a full one. The bindings catch
// it: nothing is ever thrown through wasm frames into JavaScript.
struct Error {
  ErrorCode code = ErrorCode::InvalidInput;
  Message message;
  Message node;
  Message op;
  // OutOfMemory: a heap size with which the call would succeed, or a lower bound unless `exact`.
  uint64_t neededBytes = 0;
  bool exact = false;

  // Says where it happened, unless an inner node has done so.
  void locate(std::string_view nodeName, std::string_view opName);
};

[[noreturn]] void raise(ErrorCode code, const char* pattern, std::initializer_list<FormatArg> args);

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, const char* pattern, const Args&... args) {
  raise(code, pattern, {FormatArg(args)...});
}

template <typename... Args>
[[noreturn]] void unsupported(const char* pattern, const Args&... args) {
  raise(ErrorCode::Unsupported, pattern, {FormatArg(args)...});
}

// Fails with InvalidInput, which becomes InvalidModel when it happens while a model is compiled.
template <typename... Args>
[[gnu::always_inline]] inline void require(bool condition, const char* pattern, const Args&... args) {
  if (!condition) [[unlikely]]
    raise(ErrorCode::InvalidInput, pattern, {FormatArg(args)...});
}

// Arithmetic on sizes that come from a file or a caller. Overflow fails with Limit.
int64_t checkedAdd(int64_t a, int64_t b);
int64_t checkedMultiply(int64_t a, int64_t b);

}  // namespace plateau
