#pragma once

#include <cstdint>
#include <span>

// A string tensor holds numbers, and their texts stay with whoever started the run: outside the heap, and
// where there is Unicode and a regular expression engine. Operators that read or make text ask for it here.
namespace plateau {

// Each takes strings' numbers and gives strings' numbers, but for the eight bytes of a number as two words.
enum class TextFunction : uint8_t {
  Lowercase,
  Uppercase,
  Concatenate,
  // (text, pattern): one result if the whole text matches, and else none.
  MatchWhole,
  // (text, pattern) and (text, patterns...): the matches, or what lies between them, that have at least
  // `parameter` characters.
  FindTokens,
  SplitAtPatterns,
  // (text, delimiter): cuts at most `parameter` times, or without limit if that is negative.
  SplitAtDelimiter,
  FormatInteger,
  FormatUnsigned,
  FormatReal,
  ParseInteger,
  ParseReal,
  // One word: the MurmurHash3 of a text's UTF-8, or of the words themselves, with the seed `parameter`.
  HashText,
  HashWords,
};

// What a TextHandler returns in place of a count.
enum class TextFailure : int8_t { NotANumber = -1, BadPattern = -2, Unavailable = -3, TooLarge = -4 };

// Writes as many results as there is room for, and returns how many there are. Called only on the thread of
// the run.
using TextHandler = int (*)(TextFunction function, std::span<const uint32_t> arguments, int parameter,
                            std::span<uint32_t> results);
void setTextHandler(TextHandler handler);

// Calls the handler, and fails if it does or if there is none.
int applyText(TextFunction function, std::span<const uint32_t> arguments, std::span<uint32_t> results,
              int parameter = 0);

}  // namespace plateau
