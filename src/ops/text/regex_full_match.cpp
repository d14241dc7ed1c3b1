#include "ops/framework/registry.h"
#include "ops/text/text_operator.h"

namespace plateau {
namespace {

class RegexFullMatch : public TextOperator {
 public:
  explicit RegexFullMatch(Setup& setup)
      : TextOperator(setup, 1), pattern_(setup.intern(setup.attributes().text("pattern", ""))) {
    setup.outputType(0, DataType::Bool);
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    uint8_t* matches = call.out<uint8_t>(0);
    for (const uint32_t text : stringsOf(call.input(0))) {
      const uint32_t arguments[] = {text, pattern_};
      *matches++ = static_cast<uint8_t>(applyText(TextFunction::MatchWhole, arguments, {}));
    }
  }

 private:
  uint32_t pattern_;
};

constexpr OperatorEntry kOperators[] = {{"RegexFullMatch", create<RegexFullMatch>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
