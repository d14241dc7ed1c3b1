// Slots, buffers and kernels. The run's edges are in evaluator_edges.cpp, and loops in evaluator_loops.cpp.
#include "runtime/run/evaluator.h"

#include <algorithm>

#include "kernels/movement/copy.h"

namespace plateau {
namespace {

// The most that a dry run computes in one step: enough for a mask of 4,096 int64.
constexpr uint64_t kLargestDryBytes = uint64_t{33} * 1024;

// Stands for the data of a tensor without elements, so that null always means unknown.
alignas(RunRegion::kAlignment) std::byte noElements[RunRegion::kAlignment];

}  // namespace

int Evaluator::slotCount(const Program& program) {
  return program.main.endSlot + static_cast<int>(program.main.results.size() + program.mostInputs) + 2;
}

Evaluator::Evaluator(const Program& program, Heap& heap)
    : program_(program), region_(slotCount(program), heap), isDry_(false) {
  sizeTables();
}

Evaluator::Evaluator(const Program& program, std::span<std::byte> reserve)
    : program_(program), region_(slotCount(program), reserve), isDry_(true) {
  sizeTables();
}

void Evaluator::sizeTables() {
  slots_.resize(slotCount(program_));
  firstResult_ = program_.main.endSlot;
  firstCopy_ = firstResult_ + static_cast<int>(program_.main.results.size());
  scratchSlot_ = &slots_[slots_.size() - 2];
  spareSlot_ = &slots_.back();
  feeds_.resize(program_.main.inputs.size());
  neededSteps_.resize(program_.main.steps.size());
  neededSlots_.resize(program_.main.endSlot);
  inputSlots_.resize(program_.mostInputs);
  inputTensors_.resize(program_.mostInputs);
  outputPlans_.resize(program_.mostOutputs);
}

void Evaluator::end() {
  for (Slot& slot : slots_) clear(slot);
  region_.finish();
}

void Evaluator::clear(Slot& slot) {
  region_.release(std::exchange(slot.buffer, nullptr));
  slot.tensor.data = nullptr;
  slot.capacity = nullptr;
  slot.state = -1;
  slot.hasShape = slot.hasElements = true;
  slot.isGuess = false;
  slot.openAxes = 0;
}

void Evaluator::releaseSlots(std::span<const int> slots) {
  for (const int slot : slots) clear(slots_[slot]);
}

void Evaluator::clearRoutine(const Routine& routine) {
  for (int slot = routine.firstSlot; slot < routine.endSlot; ++slot) clear(slots_[slot]);
}

void Evaluator::clearTemporaries() {
  clear(*scratchSlot_);
  clear(*spareSlot_);
  if (!std::exchange(hasCopies_, false)) return;
  for (size_t input = 0; input < step_->inputs.size(); ++input) clear(slots_[firstCopy_ + input]);
}

void Evaluator::alias(Slot& to, const Slot& from) {
  if (from.buffer != nullptr) ++from.buffer->references;
  region_.release(to.buffer);
  to = from;
  to.capacity = nullptr;
  to.unread = nullptr;
  to.hasElements |= !isDry_;
  if (!to.hasElements) to.tensor.data = nullptr;
}

void Evaluator::compact() {
  region_.compact();
  for (Slot& slot : slots_) {
    if (slot.buffer != nullptr && slot.tensor.data != nullptr) slot.tensor.data += slot.buffer->shift;
  }
}

void Evaluator::giveBuffer(Slot& slot, uint64_t bytes, bool withElements) {
  slot.hasElements = !isDry_ || (withElements && bytes <= kLargestDryBytes &&
                                 region_.hasRoomFor(bytes + 2 * RunRegion::kAlignment));
  if (bytes == 0) {
    slot.hasElements = true;
    slot.tensor.data = noElements;
    return;
  }
  RunRegion::Buffer* buffer = slot.hasElements ? region_.allocate(bytes) : region_.account(bytes);
  if (buffer == nullptr) {
    compact();
    buffer = region_.allocate(bytes);
  }
  if (buffer == nullptr) fail(ErrorCode::OutOfMemory, "the heap has no room for {} bytes", bytes);
  slot.buffer = buffer;
  slot.tensor.data = buffer->data;
}

void Evaluator::make(Slot& slot, DataType type, const Shape& shape, bool withElements) {
  const Tensor tensor = Tensor::contiguous(type, shape);
  clear(slot);
  slot.tensor = tensor;
  giveBuffer(slot, tensor.bytes(), withElements);
}

// `to` is clear.
void Evaluator::copyInto(Slot& to, const Slot& from, const Strides& strides) {
  to.tensor.type = from.tensor.type;
  to.tensor.shape = from.tensor.shape;
  to.tensor.strides = strides;
  to.isGuess = from.isGuess;
  to.openAxes = from.openAxes;
  giveBuffer(to, from.tensor.bytes(), from.hasElements);
  if (to.hasElements) kernels::copy(from.tensor, to.tensor);
}

void Evaluator::makeDense(Slot& slot) {
  copyInto(*spareSlot_, slot, contiguousStrides(slot.tensor.shape));
  alias(slot, *spareSlot_);
  clear(*spareSlot_);
}

void Evaluator::relayout(int input, const Strides& strides) {
  Slot& from = *inputSlots_[input];
  Slot& copy = slots_[firstCopy_ + input];
  hasCopies_ = true;
  copyInto(*spareSlot_, from, strides);
  if (step_->inputs[input].isConsumed) clear(from);
  alias(copy, *spareSlot_);
  clear(*spareSlot_);
  inputSlots_[input] = &copy;
  inputTensors_[input] = &copy.tensor;
}

bool Evaluator::claimCapacity(int input, const Shape& shape) {
  Slot& slot = *inputSlots_[input];
  if (slot.capacity == nullptr || shape.rank() != slot.capacity->rank()) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < slot.tensor.shape[axis] || shape[axis] > (*slot.capacity)[axis]) return false;
  }
  // A second operator must not append to the same place.
  slot.capacity = nullptr;
  return true;
}

void Evaluator::read(int input, uint64_t offset, std::span<std::byte> destination) const {
  const FileRange* range = inputSlots_[input]->unread;
  if (range == nullptr) return CallFrame::read(input, offset, destination);
  if (!destination.empty()) files_->read(range->file, range->offset + offset, destination);
}

std::optional<int64_t> Evaluator::scalarIn(const Slot& slot) {
  if (!slot.hasShape) return std::nullopt;
  require(slot.tensor.type != DataType::Undefined && slot.tensor.count() == 1,
          "a condition or trip count must hold one value, but has the shape {}", slot.tensor.shape);
  if (!slot.hasElements && slot.tensor.data == nullptr) return std::nullopt;
  return slot.tensor.integerAt(0);
}

bool Evaluator::canCompute(const Step& step) const {
  if (!step.decidesShapes || step.op->traits.neverFold) return false;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const Slot* slot = inputSlots_[input];
    if (slot != nullptr && !slot->hasElements && !step.op->traits.readsShapeOnly.contains(input))
      return false;
  }
  uint64_t bytes = scratchBytes;
  for (const OutputPlan& plan : outputs) {
    if (plan.kind == OutputPlan::Kind::Extension) return false;
    if (plan.kind == OutputPlan::Kind::Fresh) bytes += plan.tensor->bytes();
  }
  return bytes <= kLargestDryBytes &&
         region_.hasRoomFor(bytes + 3 * RunRegion::kAlignment * (outputs.size() + 1));
}

Slot* Evaluator::reusableInput(const OutputPlan& plan) const {
  const Tensor& output = *plan.tensor;
  for (size_t input = 0; input < inputs.size(); ++input) {
    Slot* slot = inputSlots_[input];
    if (!plan.reusable.contains(input) || slot == nullptr || slot->buffer == nullptr) continue;
    const bool isOwn = step_->inputs[input].isConsumed || slot == &slots_[firstCopy_ + input];
    if (isOwn && slot->buffer->references == 1 && slot->tensor.shape == output.shape &&
        elementSize(slot->tensor.type) == elementSize(output.type) &&
        slot->tensor.hasStrides(output.strides) && !kNibbleTypes.contains(slot->tensor.type)) {
      return slot;
    }
  }
  return nullptr;
}

void Evaluator::placeOutput(const Result& result, const OutputPlan& plan, bool computes) {
  Slot& slot = slots_[result.slot];
  if (plan.kind == OutputPlan::Kind::Skipped) return;
  const bool isFresh = plan.kind == OutputPlan::Kind::Fresh;
  if (isFresh && result.home != nullptr && slot.tensor.isContiguous()) {
    slot.tensor.data = result.home->tensor.data;
    return;
  }
  const Slot* source = isFresh ? reusableInput(plan) : inputSlots_[plan.source];
  if (source == nullptr) return giveBuffer(slot, slot.tensor.bytes(), computes);
  slot.buffer = source->buffer;
  if (slot.buffer != nullptr) ++slot.buffer->references;
  slot.hasElements = !isDry_ || (plan.kind == OutputPlan::Kind::View ? source->hasElements : computes);
  if (slot.hasElements)
    slot.tensor.data = source->tensor.data + (plan.offset != 0 ? byteSize(slot.tensor.type, plan.offset) : 0);
  slot.state = source->state;
  slot.startsAtState = source->startsAtState && plan.offset == 0;
}

void Evaluator::runKernel(const Step& step) {
  step_ = &step;
  const size_t inputCount = step.inputs.size();
  const size_t outputCount = step.outputs.size();
  for (size_t input = 0; input < inputCount; ++input) {
    Slot* slot = inputSlots_[input] = slotOf(step.inputs[input]);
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

  const bool computes = !isDry_ || canCompute(step);
  for (size_t output = 0; output < outputCount; ++output)
    placeOutput(step.outputs[output], outputs[output], computes);
  const bool hasWork = needsCompute();
  if (hasWork && scratchBytes > 0) giveBuffer(*scratchSlot_, scratchBytes, computes);
  stepBytes_ = region_.liveBytes();
  if (hasWork && computes) {
    scratch = scratchBytes > 0 ? scratchSlot_->tensor.data : noElements;
    Compute call(*this);
    step.op->compute(call);
  }

  stepIsOpen_ = false;
  for (size_t output = 0; output < outputCount; ++output) {
    const Result& result = step.outputs[output];
    Slot& slot = slots_[result.slot];
    if (!computes && outputs[output].openAxes != 0) {
      slot.openAxes = outputs[output].openAxes;
      stepIsOpen_ = true;
    }
    if (result.home != nullptr && !isDry_ && slot.tensor.data != result.home->tensor.data) {
      kernels::copy(slot.tensor, result.home->tensor);
    }
  }
  if (hasCopies_ || scratchBytes > 0) clearTemporaries();
}

}  // namespace plateau
