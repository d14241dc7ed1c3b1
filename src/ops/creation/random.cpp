

#include "core/element_store.h"
#include "ops/creation/random_operator.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

enum class Distribution : uint8_t { Uniform, Normal };

class Random : public RandomOperator {
 public:
  Random(Setup& setup, Distribution distribution) : RandomOperator(setup), distribution_(distribution) {
    const Attributes& attributes = setup.attributes();
    const bool isLike = setup.op().ends_with("Like");
    setup.arity(isLike ? 1 : 0, isLike ? 1 : 0);
    setup.readsShapeOnly({0});
    require(isLike || attributes.has("shape"), "the attribute 'shape' is missing");
    shape_ = Shape(attributes.integers("shape"));
    setup.outputType(
        0, typeAttribute(setup, "dtype", isLike ? setup.inputType(0) : DataType::Float32, kFloatTypes));
    const bool isNormal = distribution == Distribution::Normal;
    offset_ = attributes.real(isNormal ? "mean" : "low", 0);
    scale_ = isNormal ? attributes.real("scale", 1) : attributes.real("high", 1) - offset_;
  }

  void prepare(Prepare& call) override { call.output(0, call.hasInput(0) ? call.input(0).shape : shape_); }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    for (size_t i = 0, count = out.count(); i < count; ++i) {
      if (distribution_ == Distribution::Normal) {
        storeReal(out, i, offset_ + scale_ * source_.normal());
        continue;
      }
      storeReal(out, i, offset_ + scale_ * source_.uniform());
      // Rounding can reach `high`, which is outside the range.
      if (scale_ > 0 && out.realAt(i) >= offset_ + scale_) storeReal(out, i, offset_);
    }
  }

 private:
  Distribution distribution_;
  Shape shape_;
  double offset_;
  double scale_;
};

constexpr OperatorEntry kOperators[] = {
    {"RandomNormal", create<Random, Distribution::Normal>},
    {"RandomNormalLike", create<Random, Distribution::Normal>},
    {"RandomUniform", create<Random, Distribution::Uniform>},
    {"RandomUniformLike", create<Random, Distribution::Uniform>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
