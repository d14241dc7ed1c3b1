#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/text/text_operator.h"

namespace plateau {
namespace {

class StringConcat : public TextOperator {
 public:
  explicit StringConcat(Setup& setup) : TextOperator(setup, 2) {}

  void prepare(Prepare& call) override {
    call.output(0, broadcastShapes(call.input(0).shape, call.input(1).shape));
  }

  void compute(Compute& call) override {
    const Shape& shape = call.output(0).shape;
    Cursor first(shape, call.input(0).broadcastStrides(shape));
    Cursor second(shape, call.input(1).broadcastStrides(shape));
    for (int64_t i = 0, count = shape.count(); i < count; ++i, first.advance(), second.advance()) {
      const uint32_t parts[] = {call.in<uint32_t>(0)[first.offset()], call.in<uint32_t>(1)[second.offset()]};
      applyText(TextFunction::Concatenate, parts, {call.out<uint32_t>(0) + i, 1});
    }
  }
};

constexpr OperatorEntry kOperators[] = {{"StringConcat", create<StringConcat>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
