// The two halves of a Cast to or from strings.
#include <array>
#include <bit>

#include "core/text.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using Words = std::array<uint32_t, 2>;

bool isReal(DataType type) { return (kFloatTypes | kTinyFloatTypes).contains(type); }

class FormatNumber : public Operator {
 public:
  explicit FormatNumber(Setup& setup) {
    setup.acceptsSpecial({0});
    setup.outputType(0, DataType::String);
    setup.neverFold();
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    using enum TextFunction;
    const Tensor& numbers = call.input(0);
    const TextFunction function = isReal(numbers.type)               ? FormatReal
                                  : numbers.type == DataType::UInt64 ? FormatUnsigned
                                                                     : FormatInteger;
    for (int64_t i = 0, count = numbers.count(); i < count; ++i) {
      const Words words = function == FormatReal ? std::bit_cast<Words>(numbers.realAt(i))
                                                 : std::bit_cast<Words>(numbers.integerAt(i));
      applyText(function, words, {call.out<uint32_t>(0) + i, 1});
    }
  }
};

// Gives the widest type of the kind that `to` names.
class ParseNumber : public Operator {
 public:
  explicit ParseNumber(Setup& setup) : isReal_(isReal(typeFromOnnx(setup.attributes().integer("to")))) {
    setup.outputType(0, isReal_ ? DataType::Float64 : DataType::Int64);
    setup.neverFold();
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    for (int64_t i = 0, count = call.input(0).count(); i < count; ++i) {
      applyText(isReal_ ? TextFunction::ParseReal : TextFunction::ParseInteger, {call.in<uint32_t>(0) + i, 1},
                {call.out<uint32_t>(0) + 2 * i, 2});
    }
  }

 private:
  bool isReal_;
};

constexpr OperatorEntry kOperators[] = {
    {"plateau.FormatNumber", create<FormatNumber>},
    {"plateau.ParseNumber", create<ParseNumber>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
