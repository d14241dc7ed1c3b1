#include "runtime/run/subgraph_edges.h"

#include <algorithm>
#include <bit>

#include "kernels/movement/copy.h"

namespace plateau {
namespace {

// Element `index` along an axis.
Tensor sliceOf(const Tensor& whole, int axis, int64_t index) {
  Tensor slice = whole;
  slice.shape.erase(axis);
  slice.strides.erase(axis);
  if (slice.data != nullptr && slice.count() > 0)
    slice.data += byteSize(whole.type, index * whole.strides[axis]);
  return slice;
}

}  // namespace

void SubgraphEdges::leaveBranch(const Step& step, const Routine& branch) {
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    slots_.alias(slots_[step.outputs[output].slot], *slots_.of(branch.results[output]));
  }
  slots_.clearRoutine(branch);
}

int64_t SubgraphEdges::beginLoop(const Step& step) {
  const ControlFlow& control = *step.control;
  for (int carried = 0; carried < control.carriedCount; ++carried) {
    const Operand& initial = step.inputs[control.firstCarriedInput() + carried];
    slots_.alias(slots_[step.outputs[carried].slot], *slots_.of(initial));
    if (initial.isConsumed) slots_.clear(*slots_.of(initial));
  }
  if (control.kind == ControlFlow::Kind::Loop) {
    const auto given = [&](size_t input, int64_t fallback) {
      const Slot* slot = input < step.inputs.size() ? slots_.of(step.inputs[input]) : nullptr;
      return slot != nullptr ? scalarIn(*slot).value_or(fallback) : fallback;
    };
    const int64_t mostTrips = given(1, 1) != 0 ? std::max<int64_t>(given(0, INT64_MAX), 0) : 0;
    const bool isUnknown = slots_.isDry() && mostTrips == INT64_MAX;
    if (step.isCounted && !isUnknown && mostTrips > tripsLeft_) failTripLimit();
    return mostTrips;
  }
  int64_t length = -1;
  bool areBounds = false;
  for (size_t scanned = 0; scanned < control.scanInputs.size(); ++scanned) {
    const Slot& slot = *slots_.of(step.inputs[control.carriedCount + scanned]);
    const int64_t dim =
        slot.tensor.shape[normalizeAxis(control.scanInputs[scanned].axis, slot.tensor.rank())];
    areBounds |= slot.symbolic != nullptr;
    require(length < 0 || dim == length || areBounds, "its scanned inputs have the lengths {} and {}", length,
            dim);
    length = length < 0 ? dim : std::min(length, dim);
  }
  return length;
}

void SubgraphEdges::failTripLimit() const {
  fail(ErrorCode::Limit, "the run's loops take more than {} trips: raise maxLoopTrips if that is meant",
       program_.maxLoopTrips);
}

void SubgraphEdges::enterTrip(const Step& step, std::optional<int64_t> trip, int64_t mostTrips) {
  const ControlFlow& control = *step.control;
  const Routine& body = step.subgraphs[0];
  if (control.kind == ControlFlow::Kind::Loop) {
    if (trip && --tripsLeft_ < 0) failTripLimit();
    Slot& number = slots_[body.inputs[0]];
    slots_.make(number, DataType::Int64, {}, trip.has_value());
    if (number.hasElements) *number.tensor.as<int64_t>() = trip.value_or(0);
    Slot& condition = slots_[body.inputs[1]];
    slots_.make(condition, DataType::Bool, {}, true);
    if (condition.hasElements) *condition.tensor.as<uint8_t>() = 1;
  }
  for (int carried = 0; carried < control.carriedCount; ++carried) {
    Slot& held = slots_[step.outputs[carried].slot];
    slots_.alias(slots_[body.inputs[control.firstCarriedInput() + carried]], held);
    slots_.clear(held);
  }
  for (size_t scanned = 0; scanned < control.scanInputs.size(); ++scanned) {
    const ControlFlow::Direction& direction = control.scanInputs[scanned];
    Slot& slice = slots_[body.inputs[control.carriedCount + scanned]];
    slots_.alias(slice, *slots_.of(step.inputs[control.carriedCount + scanned]));
    if (isEncoded(slice.tensor.type)) slots_.makeDense(slice);
    const int64_t index = direction.reversed ? mostTrips - 1 - trip.value_or(0) : trip.value_or(0);
    slice.tensor = sliceOf(slice.tensor, normalizeAxis(direction.axis, slice.tensor.rank()), index);
    slice.startsAtState = false;
    if (trip) continue;
    slice.hasElements = false;
    slice.tensor.data = nullptr;
  }
  slots_.release(body.unusedInputs);
}

std::optional<bool> SubgraphEdges::leaveTrip(const Step& step, int64_t trip, int64_t mostTrips) {
  const ControlFlow& control = *step.control;
  const Routine& body = step.subgraphs[0];
  std::optional<bool> goesOn = true;
  if (control.kind == ControlFlow::Kind::Loop) {
    const std::optional<int64_t> condition = scalarIn(*slots_.of(body.results[0]));
    goesOn = condition ? std::optional(*condition != 0) : std::nullopt;
  }
  for (size_t scanned = 0; scanned < control.scanOutputs.size(); ++scanned) {
    appendScanOutput(step, static_cast<int>(scanned), trip, mostTrips);
  }
  for (int carried = 0; carried < control.carriedCount; ++carried) {
    slots_.alias(slots_[step.outputs[carried].slot],
                 *slots_.of(body.results[control.firstCarriedResult() + carried]));
  }
  slots_.clearRoutine(body);
  return goesOn;
}

void SubgraphEdges::appendScanOutput(const Step& step, int index, int64_t trip, int64_t mostTrips) {
  const ControlFlow& control = *step.control;
  const Slot& element =
      *slots_.of(step.subgraphs[0].results[control.firstCarriedResult() + control.carriedCount + index]);
  Slot& stack = slots_[step.outputs[control.carriedCount + index].slot];
  stack.hasShape &= element.hasShape;
  if (!stack.hasShape) return;
  require(element.tensor.type != DataType::Undefined, "scan output {} is an empty optional", index);
  // Every trip must give the shape of the first, so in a dry run that one describes them all.
  Shape shape = trip == 0 ? element.tensor.shape : stack.tensor.shape.slice(1, stack.tensor.rank());
  const SymbolicTensor* described = trip == 0 ? element.symbolic : stack.symbolic;
  require(element.tensor.shape == shape || described != nullptr || element.symbolic != nullptr,
          "scan output {} changes its shape to {} at trip {}", index, element.tensor.shape, trip);
  if (trip == 0 || trip >= stack.tensor.shape[0]) {
    // Where the trips are not known in advance, room for them doubles.
    const auto doubled = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(trip + 1)));
    shape.insert(0, step.isCounted && mostTrips != INT64_MAX ? mostTrips : std::min(doubled, mostTrips));
    slots_.make(slots_.spare(), decodedType(element.tensor.type), shape, false);
    if (trip > 0 && !slots_.isDry())
      std::copy_n(stack.tensor.data, stack.tensor.bytes(), slots_.spare().tensor.data);
    slots_.alias(stack, slots_.spare());
    stack.symbolic = described;
    slots_.clear(slots_.spare());
  }
  if (element.isGuess) {
    stack.isGuess = true;
    stack.openAxes = UINT16_MAX;
  }
  const int64_t position =
      control.scanOutputs[index].reversed && step.isCounted ? mostTrips - 1 - trip : trip;
  if (!slots_.isDry()) kernels::copy(element.tensor, sliceOf(stack.tensor, 0, position));
}

void SubgraphEdges::endLoop(const Step& step, int64_t trips) {
  const ControlFlow& control = *step.control;
  for (size_t scanned = 0; scanned < control.scanOutputs.size(); ++scanned) {
    const ControlFlow::ScanOutput& output = control.scanOutputs[scanned];
    const Result& result = step.outputs[control.carriedCount + scanned];
    Slot& stack = slots_[result.slot];
    if (!stack.hasShape) continue;
    if (trips == 0) {
      Shape shape = output.declaredShape;
      shape.insert(0, 0);
      slots_.make(stack, result.type, shape, false);
    }
    Tensor& tensor = stack.tensor;
    const int axis = normalizeAxis(output.axis, tensor.rank());
    const int64_t stride = tensor.strides[0];
    tensor.shape.erase(0);
    tensor.strides.erase(0);
    tensor.shape.insert(axis, trips);
    tensor.strides.insert(axis, stride);
  }
}

}  // namespace plateau
