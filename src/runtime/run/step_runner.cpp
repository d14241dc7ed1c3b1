#include "runtime/run/step_runner.h"

#include <algorithm>
#include <utility>

#include "kernels/movement/copy.h"
#include "memory/undo_log.h"

namespace plateau {

StepRunner::StepRunner(const Program& program, SlotTable& slots, const Files* files)
    : slots_(slots),
      files_(files),
      inputSlots_(program.mostInputs),
      inputTensors_(program.mostInputs),
      outputPlans_(program.mostOutputs) {}

void StepRunner::clearTemporaries() {
  slots_.clear(slots_.scratch());
  slots_.clear(slots_.spare());
  if (!std::exchange(hasCopies_, false)) return;
  for (size_t input = 0; input < step_->inputs.size(); ++input) slots_.clear(slots_.copy(input));
}

void StepRunner::relayout(int input, const Strides& strides) {
  Slot& from = *inputSlots_[input];
  Slot& copy = slots_.copy(input);
  hasCopies_ = true;
  copies_.add({std::min(input, InputSet::kDistinct)});
  slots_.copyInto(slots_.spare(), from, strides);
  if (step_->inputs[input].isConsumed) slots_.clear(from);
  slots_.alias(copy, slots_.spare());
  slots_.clear(slots_.spare());
  inputSlots_[input] = &copy;
  inputTensors_[input] = &copy.tensor;
}

bool StepRunner::claimCapacity(int input, const Shape& shape, bool overwrites) {
  Slot& slot = *inputSlots_[input];
  if (overwrites && step_->inputs[input].undoLog == Operand::kNone) return false;
  if (slot.capacity == nullptr || slot.hasGrown || shape.rank() != slot.capacity->rank()) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < slot.tensor.shape[axis] || shape[axis] > (*slot.capacity)[axis]) return false;
  }
  slot.hasGrown = true;
  return true;
}

std::byte* StepRunner::undoLog(int input) const {
  return slots_.undoLog(step_->inputs[input].undoLog).tensor.data;
}

void StepRunner::read(int input, uint64_t offset, std::span<std::byte> destination) const {
  const FileRange* range = inputSlots_[input]->unread;
  if (range == nullptr) return CallFrame::read(input, offset, destination);
  if (!destination.empty()) files_->read(range->file, range->offset + offset, destination);
}

uint64_t StepRunner::plannedBytes() const {
  uint64_t bytes = scratchBytes;
  for (const OutputPlan& plan : outputs)
    bytes += plan.kind == OutputPlan::Kind::Fresh ? plan.tensor->bytes() : 0;
  return bytes;
}

bool StepRunner::canCompute(const Step& step) const {
  if (!step.decidesShapes || step.op->traits.neverFold) return false;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const Slot* slot = inputSlots_[input];
    if (slot == nullptr || step.op->traits.readsShapeOnly.contains(input)) continue;
    if (!slot->hasElements || slot->tensor.bytes() > mostComputedBytes_) return false;
  }
  if (std::ranges::contains(outputs, OutputPlan::Kind::Extension, &OutputPlan::kind)) return false;
  const uint64_t bytes = plannedBytes();
  return bytes <= std::min(SlotTable::kLargestDryBytes, mostComputedBytes_) &&
         slots_.region().hasRoomFor(bytes + 3 * RunRegion::kAlignment * (outputs.size() + 1));
}

Slot* StepRunner::reusableInput(const OutputPlan& plan, bool computes) const {
  for (size_t input = 0; input < inputs.size(); ++input) {
    Slot* slot = inputSlots_[input];
    if (!plan.reusable.contains(input) || slot == nullptr || slot->buffer == nullptr) continue;
    const bool isOwn = step_->inputs[input].isConsumed || slot == &slots_.copy(input);
    // A dry run that follows a live one must not write to its memory.
    const bool isBorrowed = computes && slot->buffer->data == nullptr;
    // Taking a part of a buffer would keep all of it alive, so that working in place could cost memory.
    if (isOwn && !isBorrowed && slot->buffer->references == 1 && plan.mayReplace(input, slot->tensor) &&
        fillsBuffer(*slot))
      return slot;
  }
  return nullptr;
}

void StepRunner::placeOutput(const Result& result, const OutputPlan& plan, bool computes) {
  Slot& slot = slots_[result.slot];
  if (plan.kind == OutputPlan::Kind::Skipped) return;
  if (plan.undoBytes > 0) {
    Slot& log = slots_.undoLog(step_->inputs[plan.source].undoLog);
    slots_.giveBuffer(log, plan.undoBytes, false);
    if (log.hasElements) UndoLog(log.tensor.data).clear();
  }
  const bool isFresh = plan.kind == OutputPlan::Kind::Fresh;
  if (isFresh && result.home != nullptr && slot.tensor.isContiguous()) {
    slot.tensor.data = result.home->tensor.data;
    return;
  }
  const Slot* source = isFresh ? reusableInput(plan, computes) : inputSlots_[plan.source];
  if (source == nullptr) return slots_.giveBuffer(slot, slot.tensor.bytes(), computes);
  slot.buffer = source->buffer;
  if (slot.buffer != nullptr) ++slot.buffer->references;
  slot.hasElements =
      !slots_.isDry() || (plan.kind == OutputPlan::Kind::View ? source->hasElements : computes);
  if (slot.hasElements)
    slot.tensor.data = source->tensor.data + (plan.offset != 0 ? byteSize(slot.tensor.type, plan.offset) : 0);
  slot.state = source->state;
  slot.startsAtState = source->startsAtState && plan.offset == 0;
}

void StepRunner::prepareStep(const Step& step, PartRows* rows) {
  step_ = &step;
  part = rows;
  copies_ = {};
  const size_t inputCount = step.inputs.size();
  const size_t outputCount = step.outputs.size();
  for (size_t input = 0; input < inputCount; ++input) {
    Slot* slot = inputSlots_[input] = slots_.of(step.inputs[input]);
    inputTensors_[input] = slot != nullptr ? &slot->tensor : nullptr;
  }
  for (size_t output = 0; output < outputCount; ++output) {
    const Result& result = step.outputs[output];
    Tensor& tensor = slots_[result.slot].tensor;
    tensor.type = result.type;
    outputPlans_[output] = {.tensor = &tensor, .wanted = result.isWanted};
  }
  inputs = {inputTensors_.data(), inputCount};
  outputs = {outputPlans_.data(), outputCount};
  prepare(*step.op);
}

bool StepRunner::tryToRunWithin(const Step& step, uint64_t mostBytes) {
  if (slots_.region().liveBytes() > mostBytes) return false;
  prepareStep(step);
  if (slots_.region().liveBytes() + plannedBytes() > mostBytes) {
    retreat();
    return false;
  }
  completeStep(true);
  return true;
}

bool StepRunner::tryToCompute(const Step& step) {
  prepareStep(step);
  const bool computes = canCompute(step);
  if (!computes && std::ranges::any_of(outputs, [](const OutputPlan& plan) { return plan.openAxes != 0; })) {
    retreat();
    return false;
  }
  completeStep(computes);
  return true;
}

void StepRunner::retreat() {
  for (size_t output = 0; output < outputs.size(); ++output) {
    const OutputPlan& plan = outputs[output];
    slots_.clear(slots_[step_->outputs[output].slot]);
    if (plan.kind == OutputPlan::Kind::Extension) inputSlots_[plan.source]->hasGrown = false;
    if (plan.undoBytes > 0) slots_.clear(slots_.undoLog(step_->inputs[plan.source].undoLog));
  }
  for (size_t input = 0; input < inputs.size(); ++input) {
    // The original is gone, and its copy will do as well.
    const Operand& operand = step_->inputs[input];
    if (operand.isConsumed && inputSlots_[input] == &slots_.copy(input))
      slots_.alias(slots_[operand.slot], slots_.copy(input));
  }
  clearTemporaries();
}

void StepRunner::completeStep(bool computes) {
  const Step& step = *step_;
  const size_t outputCount = outputs.size();
  for (size_t output = 0; output < outputCount; ++output)
    placeOutput(step.outputs[output], outputs[output], computes);
  const bool hasWork = needsCompute();
  if (hasWork && scratchBytes > 0) slots_.giveBuffer(slots_.scratch(), scratchBytes, computes);
  heldBytes_ = slots_.region().liveBytes();
  if (hasWork && computes) {
    scratch = scratchBytes > 0 ? slots_.scratch().tensor.data : SlotTable::noElements();
    Compute call(*this);
    step.op->compute(call);
  }

  for (size_t output = 0; output < outputCount; ++output) {
    const Result& result = step.outputs[output];
    Slot& slot = slots_[result.slot];
    if (result.home != nullptr && !slots_.isDry() && slot.tensor.data != result.home->tensor.data) {
      kernels::copy(slot.tensor, result.home->tensor);
    }
  }
  if (hasCopies_ || scratchBytes > 0) clearTemporaries();
}

}  // namespace plateau
