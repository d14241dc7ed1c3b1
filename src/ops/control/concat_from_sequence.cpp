

#include "kernels/movement/copy.h"
#include "ops/control/sequence_items.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class ConcatFromSequence : public Operator {
 public:
  explicit ConcatFromSequence(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis")), addsAxis_(setup.attributes().flag("new_axis")) {
    setup.arity(1, 1);
    setup.outputType(0, takeSequence(setup));
    setup.readsValues({0});
  }

  void prepare(Prepare& call) override {
    const SequenceItems items(sequenceInput(call));
    require(items.end() > 0, "its sequence is empty");
    axis_ = normalizeAxis(axisAttribute_, items.at(0).rank() + (addsAxis_ ? 1 : 0));
    Shape shape = partAt(items, 0).shape;
    for (int64_t offset = items.after(0); offset < items.end(); offset = items.after(offset)) {
      const Shape part = partAt(items, offset).shape;
      Shape fitting = shape;
      if (part.rank() == shape.rank()) fitting[axis_] = part[axis_];
      require(part == fitting, "the shapes {} and {} cannot be joined on axis {}", shape, part, axis_);
      shape[axis_] += part[axis_];
    }
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const SequenceItems items(call.input(0));
    for (int64_t offset = 0, start = 0; offset < items.end(); offset = items.after(offset)) {
      const Tensor part = partAt(items, offset);
      kernels::copy(part, narrowed(call.output(0), axis_, start, part.shape[axis_]));
      start += part.shape[axis_];
    }
  }

 private:
  Tensor partAt(const SequenceItems& items, int64_t offset) const {
    Tensor part = items.at(offset);
    if (addsAxis_) {
      part.shape.insert(axis_, 1);
      part.strides.insert(axis_, 0);
    }
    return part;
  }

  int64_t axisAttribute_;
  bool addsAxis_;
  int axis_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"ConcatFromSequence", create<ConcatFromSequence>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
