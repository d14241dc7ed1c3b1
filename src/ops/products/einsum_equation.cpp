#include "ops/products/einsum_equation.h"

#include <algorithm>

#include "core/error.h"

namespace plateau {
namespace {

bool isLetter(char symbol) { return (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z'); }

std::string parseTerm(std::string_view text) {
  std::string term;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ') continue;
    const bool isEllipsis = text.substr(i).starts_with("...") && !term.contains(EinsumEquation::kEllipsis);
    require(isEllipsis || isLetter(text[i]), "\"{}\" is not a term of an equation", text);
    term += text[i];
    if (isEllipsis) i += 2;
  }
  return term;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, size_t operands) {
  const size_t arrow = text.find("->");
  std::string all;
  for (std::string_view rest = text.substr(0, arrow);;) {
    const size_t comma = rest.find(',');
    inputs.push_back(parseTerm(rest.substr(0, comma)));
    all += inputs.back();
    if (comma == std::string_view::npos) break;
    rest.remove_prefix(comma + 1);
  }
  require(inputs.size() == operands, "the equation \"{}\" is not for {} inputs", text, operands);
  if (arrow == std::string_view::npos) {
    output = kEllipsis;
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) output += letter;
    }
    return;
  }
  output = parseTerm(text.substr(arrow + 2));
  for (const char label : output) {
    require(std::ranges::count(output, label) == 1 && (label == kEllipsis || all.contains(label)),
            "the output of \"{}\" repeats a letter, or has one that no input has", text);
  }
}

std::string EinsumEquation::spell(std::string_view term) {
  std::string text;
  for (const char label : term) text.append(label == kEllipsis ? 3 : 1, label);
  return text;
}

}  // namespace plateau
