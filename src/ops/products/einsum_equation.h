#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plateau {

// An Einsum's terms as letters, with one kEllipsis in place of "...".
struct EinsumEquation {
  static constexpr char kEllipsis = '.';

  // Fails unless the text is a valid equation for that many operands.
  EinsumEquation(std::string_view text, size_t operands);
  // A term as an equation has it.
  static std::string spell(std::string_view term);

  std::vector<std::string> inputs;
  std::string output;
};

}  // namespace plateau
