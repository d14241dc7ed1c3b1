#include <algorithm>
#include <string>
#include <vector>

#include "ops/framework/registry.h"
#include "ops/text/text_operator.h"

namespace plateau {
namespace {

// Drops stop words from a list of strings, and changes the case of the others.
class StringNormalizer : public TextOperator {
 public:
  explicit StringNormalizer(Setup& setup)
      : TextOperator(setup, 1),
        action_(
            static_cast<Action>(setup.attributes().choice("case_change_action", {"NONE", "LOWER", "UPPER"}))),
        isCaseSensitive_(setup.attributes().flag("is_case_sensitive")) {
    // Only these languages change case in their own way.
    const std::string_view locale = setup.attributes().text("locale", "");
    if (locale.starts_with("tr") || locale.starts_with("az"))
      unsupported("the locale '{}' is not supported", locale);
    for (const std::string& word : setup.attributes().texts("stopwords"))
      stopWords_.push_back(setup.intern(word));
    if (!stopWords_.empty()) setup.sizeDependsOnData();
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 1 || (shape.rank() == 2 && shape[0] == 1),
            "its input must be [n] or [1, n], not {}", shape);
    call.output(0, shape);
    if (stopWords_.empty()) return;
    call.dependsOnData(0, shape.rank() - 1);
    compared_ = call.scratch<uint32_t>(std::ssize(stopWords_));
  }

  void compute(Compute& call) override {
    const auto comparable = [&](uint32_t text) {
      return isCaseSensitive_ ? text : changed(Action::Lower, text);
    };
    const std::span<uint32_t> stops(call.scratch(compared_), stopWords_.size());
    std::ranges::transform(stopWords_, stops.begin(), comparable);
    uint32_t* kept = call.out<uint32_t>(0);
    Shape shape = call.input(0).shape;
    shape.back() = 0;
    for (const uint32_t text : stringsOf(call.input(0))) {
      if (stops.empty() || !std::ranges::contains(stops, comparable(text)))
        kept[shape.back()++] = changed(action_, text);
    }
    // If nothing is left, the result is one empty string.
    if (shape.back() == 0) kept[shape.back()++] = 0;
    if (!stops.empty()) call.shrink(0, shape);
  }

 private:
  enum class Action : uint8_t { None, Lower, Upper };

  static uint32_t changed(Action action, uint32_t text) {
    uint32_t result = text;
    if (action != Action::None)
      applyText(action == Action::Lower ? TextFunction::Lowercase : TextFunction::Uppercase, {&text, 1},
                {&result, 1});
    return result;
  }

  Action action_;
  bool isCaseSensitive_;
  std::vector<uint32_t> stopWords_;
  Scratch<uint32_t> compared_;
};

constexpr OperatorEntry kOperators[] = {{"StringNormalizer", create<StringNormalizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
