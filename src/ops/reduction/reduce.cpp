

#include "kernels/reduction/reduce.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/reduction/axis_operator.h"

namespace plateau {
namespace {

using kernels::Reduction;

// Max and Min do not widen these, since the extreme of nothing is a limit of the type.
constexpr TypeSet kExactTypes = kIntegerTypes | TypeSet{DataType::Bool};

class Reduce : public AxisOperator {
 public:
  Reduce(Setup& setup, Reduction reduction)
      : AxisOperator(setup, isExtreme(reduction) ? kNumberTypes | kExactTypes : kNumberTypes,
                     kernelTypes(reduction)),
        reduction_(reduction),
        keepsAxes_(setup.attributes().flag("keepdims", true)),
        noAxesMeansNone_(setup.attributes().flag("noop_with_empty_axes")),
        axes_(setup.attributes().integers("axes")) {
    setup.arity(1, setup.opset() >= (reduction == Reduction::Sum ? 13 : 18) ? 2 : 1);
    setup.requireTypes({1}, {DataType::Int64});
    setup.readsValues({1});
  }

  void prepare(Prepare& call) override {
    reduced_ = reducedAxes(call);
    prepareReduction(call, reduced_, keepsAxes_);
  }

  bool reach(Cut& cut) override { return reachAcross(cut, reducedAxes(cut), keepsAxes_); }

  void infer(Inference& call) override {
    call.probe();
    SymbolicTensor& result = call.outputs[0].tensor;
    const SymbolicTensor& data = call.input(0);
    if (!call.wantsElements || !call.isDecided) return;
    const bool reducesAll = product(result.dims).is(1);
    if (reducesAll && !data.elements.empty() && (isExtreme(reduction_) || data.anyElement().isInteger()) &&
        combine(0, 0)) {
      Expr total = data.elements[0];
      for (const Expr& element : std::span(data.elements).subspan(1)) total = *combine(total, element);
      result.elements = {storedAs(result.type, total)};
    } else if (isExtreme(reduction_)) {
      result.elementBounds = data.anyElement();
    } else if (reduction_ == Reduction::Sum && data.anyElement().isInteger()) {
      // Such as the length that a mask marks.
      Expr terms = 1;
      for (int axis = 0; axis < data.rank(); ++axis)
        terms = (reduced_ >> axis & 1) != 0 ? terms * data.dims[axis] : terms;
      result.elementBounds = storedAs(result.type, terms * data.anyElement());
    }
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    kernels::reduce(reduction_, output.type, call.input(0).data, output.data, split_, 0);
  }

 private:
  AxisSet reducedAxes(const Call& call) const {
    const int rank = call.input(0).rank();
    AxisSet axes = 0;
    for (const int64_t axis : call.hasInput(1) ? call.integers(1) : axes_) axes |= oneAxis(axis, rank);
    return axes == 0 && !noAxesMeansNone_ ? axesFrom(0, rank) : axes;
  }

  static bool isExtreme(Reduction reduction) {
    return reduction == Reduction::Max || reduction == Reduction::Min;
  }

  static TypeSet kernelTypes(Reduction reduction) {
    if (isExtreme(reduction)) return kReductionTypes | kExactTypes;
    const bool adds = reduction == Reduction::Sum || reduction == Reduction::Mean;
    return adds ? kReductionTypes | TypeSet{DataType::Int32} : kReductionTypes;
  }

  std::optional<Expr> combine(const Expr& a, const Expr& b) const {
    if (isExtreme(reduction_)) return reduction_ == Reduction::Max ? max(a, b) : min(a, b);
    if (reduction_ == Reduction::Sum) return a + b;
    return reduction_ == Reduction::Prod ? std::optional(a * b) : std::nullopt;
  }

  AxisSet reduced_ = 0;
  Reduction reduction_;
  bool keepsAxes_;
  bool noAxesMeansNone_;
  Shape axes_;
};

constexpr OperatorEntry kOperators[] = {
    {"ReduceL1", create<Reduce, Reduction::L1>},
    {"ReduceL2", create<Reduce, Reduction::L2>},
    {"ReduceLogSum", create<Reduce, Reduction::LogSum>},
    {"ReduceLogSumExp", create<Reduce, Reduction::LogSumExp>},
    {"ReduceMax", create<Reduce, Reduction::Max>},
    {"ReduceMean", create<Reduce, Reduction::Mean>},
    {"ReduceMin", create<Reduce, Reduction::Min>},
    {"ReduceProd", create<Reduce, Reduction::Prod>},
    {"ReduceSum", create<Reduce, Reduction::Sum>},
    {"ReduceSumSquare", create<Reduce, Reduction::SumSquare>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
