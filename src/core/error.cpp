#include "core/error.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/shape.h"

namespace plateau {
namespace {

void appendInteger(Message& message, int64_t value) {
  char digits[24];
  message.append({digits, std::to_chars(digits, digits + sizeof digits, value).ptr});
}

// Six decimals are enough for a message, and spare the binary a printf.
void appendReal(Message& message, double value) {
  if (std::isnan(value)) return message.append("NaN");
  if (value < 0) message.append("-");
  value = std::fabs(value);
  if (std::isinf(value)) return message.append("infinity");
  int exponent = 0;
  if (value >= 1e9) {
    for (; value >= 10; value /= 10) ++exponent;
  } else if (value > 0 && value < 1e-4) {
    for (; value < 1; value *= 10) --exponent;
  }
  const auto millionths = std::llround(value * 1e6);
  appendInteger(message, millionths / 1'000'000);
  int64_t fraction = millionths % 1'000'000;
  if (fraction != 0) message.append(".");
  for (int64_t place = 100'000; fraction != 0; fraction %= place, place /= 10) {
    appendInteger(message, fraction / place);
  }
  if (exponent != 0) message.format("e{}", {exponent});
}

void appendDims(Message& message, const Shape& dims) {
  message.append("[");
  for (int axis = 0; axis < dims.rank(); ++axis) message.format(axis == 0 ? "{}" : ", {}", {dims[axis]});
  message.append("]");
}

}  // namespace

void Message::append(std::string_view more) { size_ += more.copy(chars_ + size_, sizeof chars_ - size_); }

void Message::format(const char* pattern, std::initializer_list<FormatArg> args) {
  // A name from a file must not crowd out the rest of the sentence.
  constexpr size_t kLongestArgument = 200;
  std::string_view rest = pattern;
  for (const FormatArg& arg : args) {
    const size_t hole = rest.find("{}");
    if (hole == std::string_view::npos) break;
    append(rest.substr(0, hole));
    rest.remove_prefix(hole + 2);
    switch (arg.kind) {
      case FormatArg::Kind::Integer:
        appendInteger(*this, arg.integer);
        break;
      case FormatArg::Kind::Real:
        appendReal(*this, arg.real);
        break;
      case FormatArg::Kind::Text:
        append(arg.text.substr(0, kLongestArgument));
        break;
      case FormatArg::Kind::Dims:
        appendDims(*this, *arg.dims);
        break;
    }
  }
  append(rest);
}

void Error::locate(std::string_view nodeName, std::string_view opName) {
  if (!op.empty()) return;
  node.append(nodeName);
  op.append(opName);
  const Message cause = message;
  message = {};
  message.format("{} node '{}': ", {opName, nodeName});
  message.append(cause.text());
}

void raise(ErrorCode code, const char* pattern, std::initializer_list<FormatArg> args) {
  Error error;
  error.code = code;
  error.message.format(pattern, args);
  throw Error(error);
}

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::Limit, "the size {} + {} is too large", a, b);
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  // The builtin is a library call in wasm, so the common case goes first.
  if (static_cast<uint64_t>(a | b) <= INT32_MAX) return a * b;
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorCode::Limit, "the size {} x {} is too large", a, b);
  return product;
}

}  // namespace plateau
