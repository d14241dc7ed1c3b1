#include "core/text.h"

#include "core/error.h"

namespace plateau {
namespace {

TextHandler& installedHandler() {
  static TextHandler handler = nullptr;
  return handler;
}

}  // namespace

void setTextHandler(TextHandler handler) { installedHandler() = handler; }

int applyText(TextFunction function, std::span<const uint32_t> arguments, std::span<uint32_t> results,
              int parameter) {
  const TextHandler handler = installedHandler();
  const int count = handler != nullptr ? handler(function, arguments, parameter, results)
                                       : static_cast<int>(TextFailure::Unavailable);
  if (count >= 0) return count;
  const auto failure = static_cast<TextFailure>(count);
  require(failure != TextFailure::NotANumber, "one of its strings is not a number");
  if (failure == TextFailure::BadPattern) unsupported("its regular expression is not supported");
  if (failure == TextFailure::TooLarge)
    fail(ErrorCode::Limit, "its strings are too long or too many for JavaScript");
  unsupported("the text of strings is not available here");
}

}  // namespace plateau
