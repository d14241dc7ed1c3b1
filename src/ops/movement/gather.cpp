// Operators that read elements at positions which a tensor gives.
#include "kernels/movement/copy.h"
#include "kernels/movement/indexed.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/movement/positions.h"

namespace plateau {
namespace {

class Gather : public Operator {
 public:
  explicit Gather(Setup& setup) : axisAttribute_(setup.attributes().integer("axis", 0)) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    // A single index picks one slice, which can be copied from any strides.
    if (call.input(1).count() > 1) call.requireContiguous(0);
    const Shape& data = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, data.rank());
    Shape shape = data.slice(0, axis_);
    shape.append(call.input(1).shape);
    for (int axis = axis_ + 1; axis < data.rank(); ++axis) shape.push(data[axis]);
    call.output(0, shape);
  }

  bool reach(Cut& cut) override {
    const int axis = normalizeAxis(axisAttribute_, cut.input(0).rank());
    const int indexAxes = cut.input(1).rank();
    if (cut.axis >= axis && cut.axis < axis + indexAxes) return cut.sameRows(1, cut.axis - axis);
    return cut.sameRows(0, cut.axis < axis ? cut.axis : cut.axis - indexAxes + 1);
  }

  void infer(Inference& call) override {
    call.probe();
    call.moveElements({0});
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(0);
    const Integers indices(call.input(1));
    const int64_t dim = data.shape[axis_];
    std::byte* to = call.output(0).data;
    if (indices.size() == 1 && data.rank() > 1) {
      const Tensor slice = narrowed(data, axis_, static_cast<int64_t>(indices.position(0, dim)), 1);
      return kernels::copy(slice, Tensor::contiguous(data.type, slice.shape, to));
    }
    if (indices.size() == 1) {
      const size_t bytes = elementSize(data.type);
      return copySlice(data.data + indices.position(0, dim) * data.strides[0] * bytes, to, bytes);
    }
    gatherAlong(data, axis_, call.input(1), to);
  }

 private:
  int64_t axisAttribute_;
  int axis_ = 0;
};

// Copies what `positions` names to the output, in order.
void gatherAt(Compute& call, Positions positions) {
  const Tensor& data = call.input(0);
  const int size = elementSize(data.type);
  const size_t bytes = positions.runLength() * size;
  std::byte* to = call.output(0).data;
  uint32_t offsets[Positions::kBatch];
  for (int count = positions.next(offsets); count > 0; count = positions.next(offsets)) {
    kernels::gatherRuns(data.data, size, offsets, count, bytes, to);
    to += count * bytes;
  }
}

class GatherElements : public Operator {
 public:
  explicit GatherElements(Setup& setup) : axisAttribute_(setup.attributes().integer("axis", 0)) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    axis_ = checkElementIndices(call.input(0).shape, call.input(1).shape, axisAttribute_);
    call.output(0, call.input(1).shape);
  }

  void compute(Compute& call) override {
    if (!gatherRows(call)) gatherAt(call, Positions::ofElements(call.input(0), call.input(1), axis_));
  }

 private:
  // The quick way for the common types. It leaves the rest, and an index that is out of range, to gatherAt.
  bool gatherRows(const Compute& call) const {
    const Tensor& data = call.input(0);
    const Tensor& indices = call.input(1);
    const int size = elementSize(data.type);
    const auto columns = static_cast<int>(indices.shape.back());
    if (indices.type != DataType::Int64 || size < 4 || columns < 8) return false;
    Strides strides = data.strides;
    strides[axis_] = 0;
    Cursor rows(indices.shape.slice(0, indices.rank() - 1), strides);
    kernels::AxisIndices along{nullptr, true, 1, static_cast<int>(data.shape[axis_]),
                               static_cast<uint32_t>(data.strides[axis_])};
    for (size_t done = 0, count = indices.count(); done < count; done += columns, rows.advance()) {
      along.first = indices.as<int64_t>() + done;
      if (!kernels::gatherRow(data.data + rows.offset() * size, size, strides.back(), along, columns,
                              call.output(0).data + done * size))
        return false;
    }
    return true;
  }

  int64_t axisAttribute_;
  int axis_ = 0;
};

class GatherND : public Operator {
 public:
  explicit GatherND(Setup& setup) : batchAxes_(setup.attributes().integer("batch_dims", 0)) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    call.output(0, shapeOfSlices(call.input(0).shape, call.input(1).shape, batchAxes_));
  }

  void compute(Compute& call) override {
    gatherAt(call, Positions::ofSlices(call.input(0), call.input(1), static_cast<int>(batchAxes_)));
  }

 private:
  int64_t batchAxes_;
};

constexpr OperatorEntry kOperators[] = {
    {"Gather", create<Gather>},
    {"GatherElements", create<GatherElements>},
    {"GatherND", create<GatherND>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
