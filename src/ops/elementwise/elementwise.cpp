#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/symbolic_functions.h"
#include "ops/framework/inference.h"
#include "ops/framework/reach.h"

namespace plateau {
namespace {

// An element that is repeated by broadcasting counts once.
int64_t storedCount(const Tensor& tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    count *= tensor.strides[axis] != 0 ? tensor.shape[axis] : 1;
  return count;
}

}  // namespace

Shape broadcastOutput(Prepare& call, int inputCount) {
  const Tensor* largest = &call.input(0);
  Shape shape = largest->shape;
  for (int input = 1; input < inputCount; ++input) {
    const Tensor& next = call.input(input);
    if (next.rank() == 0) continue;
    if (next.shape != shape) shape = broadcastShapes(shape, next.shape);
    if (shape.rank() > 1 && storedCount(next) > storedCount(*largest)) largest = &next;
  }
  if (shape.rank() < 2 || largest->isContiguous()) {
    call.output(0, shape);
  } else {
    call.output(0, shape, Tensor{largest->type, shape, largest->broadcastStrides(shape)}.memoryOrder());
  }
  return shape;
}

void inferBroadcast(Inference& call) {
  Exprs dims;
  for (int input = 0; input < call.inputCount(); ++input) dims = broadcastDims(dims, call.input(input).dims);
  call.probeBroadcasting(std::move(dims), InputSet::all());
}

ElementwiseOperator::ElementwiseOperator(Setup& setup, int inputCount) : inputCount_(inputCount) {
  setup.arity(inputCount, inputCount);
  setup.acceptsStrides(InputSet::all());
}

void ElementwiseOperator::prepare(Prepare& call) {
  broadcastOutput(call, inputCount_);
  call.allowInPlace(0, InputSet::all());
}

void ElementwiseOperator::infer(Inference& call) {
  inferBroadcast(call);
  call.mapElements(inputCount_, [&](std::span<const Expr> operands) {
    return applySymbolically(step_, call.input(0).type, operands.front(), operands.back());
  });
}

bool ElementwiseOperator::reach(Cut& cut) { return cut.broadcasts(InputSet::all()); }

void ElementwiseOperator::compute(Compute& call) {
  const Tensor* inputs[3];
  for (int input = 0; input < inputCount_; ++input) inputs[input] = &call.input(input);
  kernels::runSteps({&step_, 1}, {inputs, inputs + inputCount_}, call.output(0));
}

}  // namespace plateau
