// The losses of classifiers.
#include <optional>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

void checkLossInputs(Setup& setup, int mostOutputs) {
  setup.arity(2, 3, 1, mostOutputs);
  setup.requireTypes({0, 2}, kFloatTypes);
  setup.requireTypes({1}, kIndexTypes);
}

class NegativeLogLikelihoodLoss : public Operator {
 public:
  explicit NegativeLogLikelihoodLoss(Setup& setup)
      : reduction_(static_cast<Reduction>(setup.attributes().choice("reduction", {"mean", "sum", "none"}))) {
    checkLossInputs(setup, 1);
    if (setup.attributes().has("ignore_index")) ignored_ = setup.attributes().integer("ignore_index");
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape& scores = call.input(0).shape;
    const Shape& targets = call.input(1).shape;
    require(scores.rank() >= 2, "its scores must be [batch, classes, ...], not {}", scores);
    Shape expected = scores;
    expected.erase(1);
    require(targets == expected, "targets of shape {} do not fit scores of shape {}", targets, scores);
    require(!call.hasInput(2) || call.input(2).count() == scores[1], "it needs one weight for each class");
    call.output(0, reduction_ == Reduction::None ? targets : Shape{});
  }

  void compute(Compute& call) override {
    const Tensor& scores = call.input(0);
    const Integers targets(call.input(1));
    Strides strides = scores.strides;
    strides.erase(1);
    Cursor cursor(call.input(1).shape, strides);
    double totalLoss = 0;
    double totalWeight = 0;
    for (int i = 0; i < targets.size(); ++i, cursor.advance()) {
      const int64_t target = targets[i];
      double loss = 0;
      if (target != ignored_) {
        require(target >= 0 && target < scores.shape[1], "the target {} is out of range for {} classes",
                target, scores.shape[1]);
        const double weight = call.hasInput(2) ? call.input(2).realAt(target) : 1;
        loss = -weight * scores.realAt(cursor.offset() + target * scores.strides[1]);
        totalWeight += weight;
      }
      totalLoss += loss;
      if (reduction_ == Reduction::None) storeReal(call.output(0), i, loss);
    }
    if (reduction_ == Reduction::None) return;
    storeReal(call.output(0), 0, reduction_ == Reduction::Mean ? totalLoss / totalWeight : totalLoss);
  }

 private:
  enum class Reduction : uint8_t { Mean, Sum, None };

  Reduction reduction_;
  std::optional<int64_t> ignored_;
};

class SoftmaxCrossEntropyLoss : public LoweredOperator {
 public:
  explicit SoftmaxCrossEntropyLoss(Setup& setup) : LoweredOperator(setup) {
    checkLossInputs(setup, 2);
    setup.deferAttributes({"ignore_index", "reduction"});
  }
};

constexpr OperatorEntry kOperators[] = {
    {"NegativeLogLikelihoodLoss", create<NegativeLogLikelihoodLoss>},
    {"SoftmaxCrossEntropyLoss", create<SoftmaxCrossEntropyLoss>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
