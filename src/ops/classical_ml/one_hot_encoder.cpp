#include <cmath>
#include <cstring>

#include "ops/classical_ml/dictionary.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

void requireCategories(const Setup& setup, DataType categories) {
  setup.requireTypes({0}, categories == DataType::String ? kStringType : kNumberTypes);
}

class OneHotEncoder : public Operator {
 public:
  explicit OneHotEncoder(Setup& setup) : allowsUnknown_(setup.attributes().flag("zeros", true)) {
    setup.arity(1, 1);
    DataType type;
    for (const int64_t category : labelList(setup, "cats_int64s", "cats_strings", type))
      categories_.add(category, count_++);
    requireCategories(setup, type);
    setup.outputType(0, DataType::Float32);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    shape.push(count_);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    std::memset(call.output(0).data, 0, call.output(0).bytes());
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      const bool isNumber = !kFloatTypes.contains(in.type) || !std::isnan(in.realAt(i));
      const uint32_t category = isNumber ? categories_.find(in.integerAt(i)) : Dictionary::kAbsent;
      require(allowsUnknown_ || category != Dictionary::kAbsent, "element {} is of no known category", i);
      if (category != Dictionary::kAbsent) call.out<float>(0)[i * count_ + category] = 1;
    }
  }

 private:
  bool allowsUnknown_;
  Dictionary categories_;
  uint32_t count_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.OneHotEncoder", create<OneHotEncoder>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
