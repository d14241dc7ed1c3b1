#include "core/element_store.h"
#include "ops/creation/random_source.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Outside training it drops nothing.
class Dropout : public Operator {
 public:
  explicit Dropout(Setup& setup) {
    setup.arity(1, setup.opset() < 12 ? 1 : 3, 1, 2);
    // Before opset 12 there is no training mode, so nothing is dropped.
    if (setup.opset() < 12) setup.ignoreAttributes({"ratio"});
    setup.requireTypes({0, 1}, kFloatTypes | kTinyFloatTypes);
    setup.requireTypes({2}, {DataType::Bool});
    setup.computeIn({0}, {DataType::Float32, DataType::Float64});
    setup.acceptsStrides({0});
    setup.readsValues({1, 2});
    if (setup.hasInput(2)) setup.neverFold();
    if (setup.opset() >= 10) setup.outputType(1, DataType::Bool);
    if (setup.attributes().has("seed")) random_ = RandomSource(setup.attributes().integer("seed"));
  }

  void prepare(Prepare& call) override {
    const bool trains = call.hasInput(2) && call.integer(2) != 0;
    ratio_ = !trains ? 0 : call.hasInput(1) ? call.real(1) : 0.5;
    require(ratio_ >= 0 && ratio_ < 1, "the ratio must be at least 0 and below 1, not {}", ratio_);
    if (ratio_ == 0) {
      call.forward(0, 0);
    } else {
      call.output(0, call.requireContiguous(0).shape);
    }
    if (call.wants(1)) call.output(1, call.input(0).shape);
  }

  void compute(Compute& call) override {
    const Tensor& input = call.input(0);
    for (int64_t at = 0, count = input.count(); at < count; ++at) {
      const double kept = ratio_ == 0 || random_.uniform() >= ratio_ ? 1 : 0;
      if (ratio_ != 0) storeReal(call.output(0), at, input.realAt(at) * kept / (1 - ratio_));
      if (call.wants(1)) storeReal(call.output(1), at, kept);
    }
  }

 private:
  RandomSource random_;
  double ratio_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"Dropout", create<Dropout>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
