#include <algorithm>

#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Split : public Operator {
 public:
  explicit Split(Setup& setup)
      : sizes_(setup, "split", 1, 13),
        axis_(setup.attributes().integer("axis", 0)),
        allowsRemainder_(setup.opset() >= 18) {
    setup.arity(1, setup.opset() >= 13 ? 2 : 1, 1, Setup::kAny);
    require(setup.attributes().integer("num_outputs", setup.outputCount()) == setup.outputCount(),
            "num_outputs is not its number of outputs, {}", setup.outputCount());
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    const int axis = normalizeAxis(axis_, data.rank());
    const int64_t dim = data.shape[axis];
    const int parts = call.outputCount();
    const Integers sizes = sizes_.read(call);
    if (sizes.empty()) {
      require(allowsRemainder_ || dim % parts == 0, "{} does not split into {} equal parts", dim, parts);
    } else {
      require(sizes.size() == parts, "it has {} sizes for {} outputs", sizes.size(), parts);
    }
    Shape shape = data.shape;
    int64_t start = 0;
    for (int part = 0; part < parts; ++part) {
      shape[axis] = sizes.empty() ? std::min(ceilDiv(dim, parts), dim - start) : sizes[part];
      require(shape[axis] >= 0 && shape[axis] <= dim - start, "its sizes do not add up to {}", dim);
      call.view(part, 0, shape, data.strides, start * data.strides[axis]);
      start += shape[axis];
    }
    require(start == dim, "its sizes do not add up to {}", dim);
  }

  bool reach(Cut& cut) override {
    return cut.axis != normalizeAxis(axis_, cut.input(0).rank()) && cut.sameRows(0, cut.axis);
  }

  // Probing would miss that the last part can be larger for a shorter axis.
  void infer(Inference& call) override {
    const SymbolicTensor& data = call.input(0);
    if (call.isFixed()) return call.probe();
    const int axis = normalizeAxis(axis_, data.rank());
    const Expr& dim = data.dims[axis];
    const auto parts = static_cast<double>(call.outputs.size());
    const Exprs sizes = sizes_.read(call);
    require(sizes.empty() || sizes.size() == call.outputs.size(), "it has {} sizes for {} outputs",
            sizes.size(), call.outputs.size());
    const Expr even = floorDiv(allowsRemainder_ ? dim + (parts - 1) : dim, parts);
    for (size_t part = 0; part < call.outputs.size(); ++part) {
      const Expr rest = max(dim - even * static_cast<double>(part), 0);
      const Expr size = !sizes.empty()                 ? sizes[part].within(0, dim.most())
                        : allowsRemainder_ && part > 0 ? min(even, rest)
                                                       : even;
      call.viewPart(static_cast<int>(part), axis, size);
    }
  }

 private:
  ListArgument sizes_;
  int64_t axis_;
  bool allowsRemainder_;
};

constexpr OperatorEntry kOperators[] = {{"Split", create<Split>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
