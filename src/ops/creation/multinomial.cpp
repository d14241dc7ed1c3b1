#include <algorithm>
#include <cmath>

#include "core/element_store.h"
#include "ops/creation/random_operator.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Multinomial : public RandomOperator {
 public:
  explicit Multinomial(Setup& setup)
      : RandomOperator(setup), samples_(setup.attributes().integer("sample_size", 1)) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kFloatTypes);
    setup.outputType(0, typeAttribute(setup, "dtype", DataType::Int32, kIndexTypes));
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 2 && shape[1] > 0, "its input must be [batch, classes], not {}", shape);
    call.output(0, {shape[0], samples_});
    totals_ = call.scratch<double>(shape[1]);
  }

  void compute(Compute& call) override {
    const Tensor& logits = call.input(0);
    const auto classes = static_cast<size_t>(logits.shape[1]);
    double* totals = call.scratch(totals_);
    for (int64_t row = 0; row < logits.shape[0]; ++row) {
      for (size_t i = 0; i < classes; ++i) totals[i] = logits.realAt(row * classes + i);
      const double largest = *std::max_element(totals, totals + classes);
      double total = 0;
      for (size_t i = 0; i < classes; ++i) totals[i] = total += std::exp(totals[i] - largest);
      require(total > 0, "row {} gives no probabilities", row);
      for (int64_t sample = 0; sample < samples_; ++sample) {
        const double* drawn = std::upper_bound(totals, totals + classes - 1, source_.uniform() * total);
        storeReal(call.output(0), row * samples_ + sample, static_cast<double>(drawn - totals));
      }
    }
  }

 private:
  int64_t samples_;
  Scratch<double> totals_;
};

constexpr OperatorEntry kOperators[] = {{"Multinomial", create<Multinomial>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
