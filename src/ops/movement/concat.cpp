

#include "kernels/movement/copy.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class Concat : public Operator {
 public:
  explicit Concat(Setup& setup) : axisAttribute_(setup.attributes().integer("axis")) {
    setup.arity(1, Setup::kAny);
    setup.requireSameType(InputSet::all());
    setup.acceptsStrides(InputSet::all());
    setup.acceptsEncoded({0});
  }

  void prepare(Prepare& call) override {
    // The largest input gives the order in memory, so that most elements move in long runs.
    const Tensor* largest = &call.input(0);
    int64_t mostElements = largest->count();
    isDense_ = largest->isContiguous() && !isEncoded(largest->type);
    for (int input = 1; input < call.inputCount(); ++input) {
      const Tensor& part = call.input(input);
      isDense_ = isDense_ && part.isContiguous();
      const int64_t elements = part.count();
      if (elements <= mostElements) continue;
      largest = &part;
      mostElements = elements;
    }
    axis_ = normalizeAxis(axisAttribute_, largest->rank());
    if (call.inputCount() == 1) return call.forward(0, 0);

    Shape shape = largest->shape;
    shape[axis_] = 0;
    for (int input = 0; input < call.inputCount(); ++input) {
      const Shape& part = call.input(input).shape;
      if (fits(part, shape)) {
        shape[axis_] += part[axis_];
      } else {
        // Exporters start a growing tensor from an empty one of any shape.
        require(part.count() == 0 && mostElements > 0, "the shapes {} and {} cannot be joined on axis {}",
                largest->shape, part, axis_);
      }
    }
    extends_ = fits(call.input(0).shape, shape) && call.extend(0, 0, shape);
    if (extends_) return;
    if (isDense_) return call.output(0, shape);
    call.output(0, shape, largest->memoryOrder());
  }

  bool reach(Cut& cut) override {
    const Shape& shape = cut.outputShape();
    for (int input = 0; input < cut.inputCount(); ++input) {
      if (cut.input(input).rank() != shape.rank() || cut.input(input).count() == 0) return false;
      cut.sameRows(input, cut.axis);
    }
    return cut.axis != normalizeAxis(axisAttribute_, shape.rank());
  }

  void infer(Inference& call) override {
    if (call.isFixed()) {
      call.probe();
    } else {
      inferVarying(call);
    }
    call.moveElements(InputSet::all());
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const AxisLayout layout(out, axis_);
    size_t start = 0;
    for (int input = 0; input < call.inputCount(); ++input) {
      const Tensor& part = call.input(input);
      if (!fits(part.shape, out.shape)) continue;
      const auto size = static_cast<size_t>(part.shape[axis_]);
      if (isDense_ && !extends_ && layout.outer == 1) {
        kernels::copyBytes(part.data, out.data + start * layout.sliceBytes, size * layout.sliceBytes);
      } else if (input > 0 || !extends_) {
        kernels::copy(part, narrowed(out, axis_, static_cast<int64_t>(start), part.shape[axis_]));
      }
      start += size;
    }
  }

 private:
  void inferVarying(Inference& call) const {
    const auto leastCount = [&](int input) { return product(call.input(input).dims).least(); };
    const auto isEmpty = [&](int input) { return product(call.input(input).dims).is(0); };
    // A part that may be empty need not fit the others, so only one that cannot be says what the shape is.
    int model = 0;
    for (int input = 1; input < call.inputCount(); ++input) {
      if (leastCount(input) > leastCount(model) || (isEmpty(model) && !isEmpty(input))) model = input;
    }
    Exprs dims = call.input(model).dims;
    const int rank = call.input(model).rank();
    const int joined = normalizeAxis(axisAttribute_, rank);
    const bool isSettled = leastCount(model) > 0;
    dims[joined] = 0;
    for (int input = 0; input < call.inputCount(); ++input) {
      const Exprs& part = call.input(input).dims;
      if (std::ssize(part) != rank) continue;
      for (int axis = 0; axis < rank; ++axis) {
        if (axis == joined) {
          dims[axis] = dims[axis] + part[axis];
        } else if (leastCount(input) > 0) {
          dims[axis] = commonDim(dims[axis], part[axis]);
        } else if (!isSettled && !isEmpty(input)) {
          dims[axis] = either(dims[axis], part[axis]);
        }
      }
    }
    for (int input = 0; input < call.inputCount(); ++input) {
      if (call.input(input).rank() != rank || isEmpty(input)) continue;
      Exprs part = dims;
      part[joined] = call.input(input).dims[joined];
      call.assumeDims(input, std::move(part));
    }
    call.probe(std::move(dims));
  }

  bool fits(const Shape& part, const Shape& whole) const {
    if (part.rank() != whole.rank()) return false;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (axis != axis_ && part[axis] != whole[axis]) return false;
    }
    return true;
  }

  int64_t axisAttribute_;
  int axis_ = 0;
  bool isDense_ = false;
  bool extends_ = false;
};

constexpr OperatorEntry kOperators[] = {{"Concat", create<Concat>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
