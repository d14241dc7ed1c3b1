#include "runtime/run/run_edges.h"

#include <algorithm>

#include "runtime/run/feeds.h"
#include "runtime/run/stream.h"

namespace plateau {

RunEdges::RunEdges(const Program& program, SlotTable& slots)
    : program_(program),
      slots_(slots),
      feeds_(program.main.inputs.size()),
      neededSteps_(program.main.steps.size()),
      neededSlots_(program.main.endSlot) {}

void RunEdges::begin(const RunInputs& inputs) {
  inputs_ = inputs;
  hasResults_ = false;
  slots_.region().resetPeak();
  // Every feed is checked before any is brought in, so that a mistake is never reported as a full heap.
  for (size_t index = 0; index < inputs.declared.size(); ++index) {
    const ValueInfo& info = inputs.declared[index];
    const Feed& feed = feeds_[index] = asDeclared(info, inputs.request->feed(static_cast<int>(index)));
    if (inputs.stream != nullptr && inputs.stream->heldInput(static_cast<int>(index)) != nullptr) {
      require(slots_.isDry() || feed.kind == Feed::Kind::Absent,
              "input '{}' is held by the stream: leave it out", info.name);
    } else if (!slots_.isDry() || feed.kind != Feed::Kind::Absent) {
      checkFeed(info, feed, !slots_.isDry());
    }
  }
  for (size_t index = 0; index < inputs.declared.size(); ++index) {
    bindInput(static_cast<int>(index), slots_[program_.main.inputs[index]]);
  }
  slots_.release(program_.main.unusedInputs);
  selectSteps();
}

void RunEdges::follow(const RunEdges& other) {
  inputs_ = other.inputs_;
  needsAll_ = other.needsAll_;
  hasResults_ = other.hasResults_;
  if (!needsAll_) neededSteps_ = other.neededSteps_;
}

void RunEdges::bindInput(int index, Slot& slot) {
  const ValueInfo& info = inputs_.declared[index];
  if (const Stream::Held* held = inputs_.stream != nullptr ? inputs_.stream->heldInput(index) : nullptr) {
    slot.tensor = held->tensor;
    slot.hasElements = !slots_.isDry() || held->tensor.data != nullptr;
    if (held->output < 0) {
      if (slot.hasElements || held->standIn == nullptr) return;
      slot.tensor.data = held->standIn;
      slot.hasElements = true;
      return;
    }
    slot.capacity = &held->capacity;
    slot.state = index;
    slot.startsAtState = true;
    return;
  }
  const Feed& feed = feeds_[index];
  if (feed.kind == Feed::Kind::InHeap) {
    slot.tensor = Tensor::contiguous(info.type, feed.shape, feed.data);
  } else if (feed.kind != Feed::Kind::Absent) {
    slots_.make(slot, info.type, feed.shape,
                feed.kind == Feed::Kind::Outside && program_.inputDecidesShapes[index]);
    if (slot.hasElements && slot.buffer != nullptr) inputs_.request->copyFeed(index, slot.tensor.data);
  } else {
    slots_.make(slot, info.type, smallestShape(info), false);
    slot.hasShape = info.hasRank;
    for (int axis = 0; axis < info.dims.rank(); ++axis)
      slot.openAxes |= info.dims[axis] == ValueInfo::kOpen ? 1U << axis : 0;
    slot.isGuess = slot.openAxes != 0;
  }
}

void RunEdges::selectSteps() {
  const Routine& main = program_.main;
  const auto isWanted = [&](int output) {
    return inputs_.request->wants(output) ||
           (inputs_.stream != nullptr && inputs_.stream->stateOutput(output) != nullptr);
  };
  needsAll_ = true;
  for (int output = 0; output < std::ssize(main.results); ++output) needsAll_ &= isWanted(output);
  if (needsAll_) return;

  const auto need = [&](int slot) {
    if (slot != Operand::kNone) neededSlots_[slot] = true;
  };
  std::fill(neededSlots_.begin(), neededSlots_.end(), false);
  for (int output = 0; output < std::ssize(main.results); ++output) {
    if (isWanted(output)) need(main.results[output].slot);
  }
  for (size_t index = main.steps.size(); index-- > 0;) {
    const Step& step = main.steps[index];
    bool needed = false;
    for (const Result& output : step.outputs) {
      needed |= neededSlots_[output.slot];
      neededSlots_[output.slot] = false;
    }
    neededSteps_[index] = needed;
    if (!needed) continue;
    for (const Operand& input : step.inputs) need(input.slot);
    for (const int slot : step.captures) need(slot);
  }
}

void RunEdges::finish() {
  const Routine& main = program_.main;
  const auto stateOf = [&](int output) {
    return inputs_.stream != nullptr ? inputs_.stream->stateOutput(output) : nullptr;
  };
  const auto isKept = [&](int output) {
    return needsAll_ || stateOf(output) != nullptr || inputs_.request->wants(output);
  };
  for (int output = 0; !hasResults_ && output < std::ssize(main.results); ++output) {
    if (isKept(output)) slots_.alias(slots_.result(output), *slots_.of(main.results[output]));
  }
  hasResults_ = true;
  slots_.clearRoutine(main);
  for (int output = 0; output < std::ssize(main.results); ++output) {
    Slot& slot = slots_.result(output);
    if (!isKept(output) || !slot.hasShape) continue;
    if (stateOf(output) == nullptr && (!isContiguous(slot) || isEncoded(slot.tensor.type)))
      slots_.makeDense(slot);
  }
  if (inputs_.stream == nullptr) return;
  for (const Stream::Held& held : inputs_.stream->held()) {
    if (held.output >= 0) checkState(held.input, held.output);
  }
}

void RunEdges::checkState(int input, int output) {
  const Stream::Held& held = *inputs_.stream->heldInput(input);
  Slot& slot = slots_.result(output);
  if (!slot.hasShape || slot.isGuess) return;
  // Of many runs, those that pass the capacity fail, and the others still count.
  if (slot.symbolic == nullptr) checkStateShape(inputs_.declared[input], slot.tensor, held.capacity);
  // Storing the new state overwrites the old, so a view of that is copied first, unless it is in place.
  const bool isInPlace =
      slot.state == input && slot.startsAtState && slot.tensor.hasStrides(held.tensor.strides);
  if (slot.state >= 0 && !isInPlace) slots_.makeDense(slot);
}

}  // namespace plateau
