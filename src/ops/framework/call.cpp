#include "ops/framework/call.h"

#include <algorithm>

#include "ops/framework/operator.h"

namespace plateau {

void CallFrame::read(int input, uint64_t offset, std::span<std::byte> destination) const {
  std::copy_n(inputs[input]->data + offset, destination.size(), destination.data());
}

void CallFrame::prepare(Operator& op) {
  Prepare call(*this);
  for (int input = 0; input < call.inputCount(); ++input) {
    if (inputs[input] == nullptr) continue;
    if (inputs[input]->type == DataType::Undefined) {
      require(op.traits.acceptsSpecial.contains(input), "input {} is an empty optional", input);
    } else if (op.traits.readsShapeOnly.contains(input)) {
      continue;
    } else if (!op.traits.acceptsStrides.contains(input)) {
      call.requireContiguous(input);
    } else if (isEncoded(inputs[input]->type) && !op.traits.acceptsEncoded.contains(input)) {
      call.requireOrder(input, inputs[input]->memoryOrder());
    }
  }
  scratchBytes = 0;
  op.prepare(call);
  for (const OutputPlan& output : outputs) {
    if (output.wanted && output.kind == OutputPlan::Kind::Skipped) {
      unsupported("output {} is not supported in this form", &output - outputs.data());
    }
  }
}

bool CallFrame::needsCompute() const {
  for (const OutputPlan& output : outputs) {
    const bool isWritten =
        output.kind == OutputPlan::Kind::Fresh || output.kind == OutputPlan::Kind::Extension;
    if (isWritten && output.tensor->count() > 0) return true;
  }
  return false;
}

const Tensor& Call::input(int index) const {
  require(hasInput(index), "input {} is missing", index);
  return *frame_.inputs[index];
}

namespace {

const Tensor& single(const Call& call, int index) {
  const Tensor& tensor = call.input(index);
  require(tensor.count() == 1, "input {} must hold one value, but has the shape {}", index, tensor.shape);
  return tensor;
}

}  // namespace

int64_t Call::integer(int input) const { return single(*this, input).integerAt(0); }

double Call::real(int input) const { return single(*this, input).realAt(0); }

Shape Call::integers(int input) const {
  const Tensor& tensor = this->input(input);
  Shape list = Shape::filled(tensor.count(), 0);
  for (int i = 0; i < list.rank(); ++i) list[i] = tensor.integerAt(i);
  return list;
}

const Tensor& Prepare::requireOrder(int input, const Shape& order) {
  const Tensor& tensor = this->input(input);
  const Strides strides = stridesInOrder(tensor.shape, order);
  if (!tensor.hasStrides(strides) || isEncoded(tensor.type)) frame_.relayout(input, strides);
  return *frame_.inputs[input];
}

const Tensor& Prepare::requireContiguous(int input) {
  const Tensor& tensor = this->input(input);
  if (!tensor.isContiguous() || isEncoded(tensor.type))
    frame_.relayout(input, contiguousStrides(tensor.shape));
  return *frame_.inputs[input];
}

const Tensor& Prepare::requireChannelsLast(int input) {
  return requireOrder(input, channelsLastOrder(this->input(input).rank()));
}

OutputPlan* Prepare::plan(int output, OutputPlan::Kind kind, const Shape& shape, const Strides& strides) {
  if (output >= outputCount()) return nullptr;
  shape.count();
  OutputPlan& plan = frame_.outputs[output];
  plan.kind = kind;
  plan.tensor->shape = shape;
  plan.tensor->strides = strides;
  return &plan;
}

void Prepare::output(int output, const Shape& shape) {
  plan(output, OutputPlan::Kind::Fresh, shape, contiguousStrides(shape));
}

void Prepare::output(int output, const Shape& shape, const Shape& order) {
  plan(output, OutputPlan::Kind::Fresh, shape, stridesInOrder(shape, order));
}

void Prepare::allowInPlace(int output, InputSet inputs) {
  if (output < outputCount()) frame_.outputs[output].reusable = inputs;
}

void Prepare::view(int output, int input, const Shape& shape, const Strides& strides, int64_t offset) {
  if (OutputPlan* view = plan(output, OutputPlan::Kind::View, shape, strides)) {
    view->source = input;
    if (const DataType type = this->input(input).type; isEncoded(type)) view->tensor->type = type;
    view->offset = offset != 0 && shape.count() > 0 ? offset : 0;
  }
}

void Prepare::forward(int output, int input) {
  const Tensor& tensor = this->input(input);
  if (tensor.type == DataType::Undefined) return emptyOptional(output);
  view(output, input, tensor.shape, tensor.strides);
}

void Prepare::emptyOptional(int output) {
  if (OutputPlan* empty = plan(output, OutputPlan::Kind::Fresh, {0}, {1}))
    empty->tensor->type = DataType::Undefined;
}

bool Prepare::extend(int output, int input, const Shape& shape, int64_t undoBytes) {
  const Tensor& state = this->input(input);
  // An encoded row is written as a whole, so it cannot grow.
  if (output >= outputCount() || (isEncoded(state.type) && shape.back() != state.shape.back())) return false;
  if (!frame_.claimCapacity(input, shape, undoBytes > 0)) return false;
  OutputPlan& extension = *plan(output, OutputPlan::Kind::Extension, shape, state.strides);
  extension.tensor->type = state.type;
  extension.source = input;
  extension.undoBytes = undoBytes;
  return true;
}

void Prepare::dependsOnData(int output, int axis) {
  if (output < outputCount()) frame_.outputs[output].openAxes |= 1U << axis;
}

void Prepare::growsWithData(int output, int axis) {
  dependsOnData(output, axis);
  if (output < outputCount()) frame_.outputs[output].isUnbounded = true;
}

int64_t Prepare::addScratch(int64_t count, int size) {
  // Far above any heap, and far enough below 2^63 that the planner's sums cannot overflow.
  constexpr int64_t kMostBytes = int64_t{1} << 48;
  const int64_t offset = frame_.scratchBytes;
  const int64_t end = checkedAdd(offset, checkedMultiply(count, size));
  if (count < 0 || end > kMostBytes) fail(ErrorCode::Limit, "its working memory is too large");
  frame_.scratchBytes = roundUp(end, CallFrame::kScratchAlignment);
  return offset;
}

void Compute::shrink(int output, const Shape& shape) {
  if (output >= outputCount()) return;
  Tensor& tensor = *frame_.outputs[output].tensor;
  tensor = Tensor::contiguous(tensor.type, shape, tensor.data);
}

}  // namespace plateau
