// The operator that passes/recognize/repeated_heads.cpp makes. It runs only where no attention takes it in.
#include "kernels/movement/copy.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"

namespace plateau {
namespace {

// Repeats each head of [batch, heads, length, depth] `group` times, side by side.
class RepeatHeads : public Operator {
 public:
  explicit RepeatHeads(Setup& setup) : group_(setup.attributes().integer("group")) {
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    Shape shape = requireRank(call, 0, 4, "the heads to repeat");
    shape[1] = checkedMultiply(shape[1], group_);
    call.output(0, shape);
  }

  bool reach(Cut& cut) override { return cut.axis != 1 && cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    Tensor repeated = call.input(0);
    repeated.shape.insert(2, group_);
    repeated.strides.insert(2, 0);
    kernels::copy(repeated, Tensor::contiguous(repeated.type, repeated.shape, call.output(0).data));
  }

 private:
  int64_t group_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.RepeatHeads", create<RepeatHeads>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
