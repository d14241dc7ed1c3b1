// Operators that cut each string into a row of pieces, and pad the rows to the length of the longest.
#include <algorithm>
#include <string>
#include <vector>

#include "ops/framework/registry.h"
#include "ops/text/text_operator.h"

namespace plateau {
namespace {

class Cutter : public TextOperator {
 protected:
  Cutter(Setup& setup, int outputs) : TextOperator(setup, 1, outputs) { setup.sizeDependsOnData(); }

  // Fills as much of `pieces` as it can, and returns how many there are.
  int cut(uint32_t text, std::span<uint32_t> pieces) {
    arguments_[0] = text;
    return applyText(function_, arguments_, pieces, parameter_);
  }

  // `extra` is room for more than the pieces, in rows that are not all empty. An estimate that cannot see
  // the strings counts no pieces.
  void prepareRows(Prepare& call, int extra) {
    int longest = 0;
    if (call.hasValues(0)) {
      for (const uint32_t text : stringsOf(call.input(0))) longest = std::max(longest, cut(text, {}));
    }
    Shape shape = call.input(0).shape;
    shape.push(longest > 0 ? longest + extra : 0);
    call.output(0, shape);
    if (!call.hasValues(0)) call.growsWithData(0, shape.rank() - 1);
  }

  static std::span<uint32_t> row(const Compute& call, size_t index) {
    const auto width = static_cast<size_t>(call.output(0).shape.back());
    return {call.out<uint32_t>(0) + index * width, width};
  }

  TextFunction function_ = TextFunction::SplitAtDelimiter;
  // The first is the string being cut.
  std::vector<uint32_t> arguments_{0};
  int parameter_ = 0;
};

class StringSplit : public Cutter {
 public:
  explicit StringSplit(Setup& setup) : Cutter(setup, 2) {
    arguments_.push_back(setup.intern(setup.attributes().text("delimiter", "")));
    parameter_ =
        static_cast<int>(std::clamp<int64_t>(setup.attributes().integer("maxsplit", -1), -1, INT32_MAX));
    setup.outputType(1, DataType::Int64);
  }

  void prepare(Prepare& call) override {
    prepareRows(call, 0);
    call.output(1, call.input(0).shape);
  }

  void compute(Compute& call) override {
    const std::span<const uint32_t> texts = stringsOf(call.input(0));
    for (size_t i = 0; i < texts.size(); ++i) {
      std::ranges::fill(row(call, i), 0);
      call.out<int64_t>(1)[i] = cut(texts[i], row(call, i));
    }
  }
};

class Tokenizer : public Cutter {
 public:
  explicit Tokenizer(Setup& setup)
      : Cutter(setup, 1),
        hasMarks_(setup.attributes().integer("mark") != 0),
        padding_(setup.intern(setup.attributes().text("pad_value", ""))),
        startMark_(setup.intern("\x02")),
        endMark_(setup.intern("\x03")) {
    const Attributes& attributes = setup.attributes();
    const std::span<const std::string> separators = attributes.texts("separators");
    const std::string_view token = attributes.text("tokenexp", "");
    require(separators.empty() != token.empty(), "it needs either separators or tokenexp");
    parameter_ = static_cast<int>(std::clamp<int64_t>(attributes.integer("mincharnum"), 1, INT32_MAX));
    const bool isByCharacter = token == "." || (separators.size() == 1 && separators[0].empty());
    if (isByCharacter || separators.empty()) {
      function_ = TextFunction::FindTokens;
      arguments_.push_back(setup.intern(isByCharacter ? "(?s)." : token));
      return;
    }
    function_ = TextFunction::SplitAtPatterns;
    for (const std::string& separator : separators) arguments_.push_back(setup.intern(separator));
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 1 || shape.rank() == 2, "its input must have one or two axes, not {}", shape);
    if (shape.count() > 0) return prepareRows(call, hasMarks_ ? 2 : 0);
    call.output(0, shape.rank() == 1 ? Shape{0} : Shape{shape[0], 0});
  }

  void compute(Compute& call) override {
    const std::span<const uint32_t> texts = stringsOf(call.input(0));
    for (size_t i = 0; i < texts.size(); ++i) {
      const std::span<uint32_t> tokens = row(call, i);
      std::ranges::fill(tokens, padding_);
      const int count = cut(texts[i], tokens.subspan(hasMarks_ ? 1 : 0));
      if (!hasMarks_) continue;
      tokens[0] = startMark_;
      tokens[count + 1] = endMark_;
    }
  }

 private:
  bool hasMarks_;
  uint32_t padding_;
  uint32_t startMark_;
  uint32_t endMark_;
};

constexpr OperatorEntry kOperators[] = {
    {"StringSplit", create<StringSplit>},
    {"com.microsoft.Tokenizer", create<Tokenizer>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
