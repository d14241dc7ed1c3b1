#include "runtime/estimate/symbolic_step.h"

#include <algorithm>
#include <utility>

namespace plateau {
namespace {

using Kind = OutputPlan::Kind;
using Copy = Inference::Copy;

// Tells the places of output dimensions from those of elements that are read.
constexpr int kFirstOutputPlace = 1 << 16;

uint64_t mostBytes(const SymbolicTensor& tensor) {
  const double count = std::min<double>(product(tensor.dims).most(), limits::kElements);
  return byteSize(decodedType(tensor.type), static_cast<int64_t>(count));
}

}  // namespace

Inference SymbolicStep::infer(bool mayGrow) {
  std::vector<Inference::Input> inputs(inputs_.size());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Slot* slot = inputs_[index];
    if (slot == nullptr) continue;
    inputs[index] = {.isPresent = true,
                     .tensor = SymbolicSlots::describe(*slot),
                     .fixed = slot->symbolic == nullptr ? &slot->tensor : nullptr,
                     .canGrow = mayGrow && slot->capacity != nullptr && !slot->hasGrown,
                     .canOverwrite = step_.inputs[index].undoLog != Operand::kNone};
  }
  std::vector<Inference::Output> outputs(step_.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].tensor.type = step_.outputs[index].type;
    outputs[index].plan.wanted = step_.outputs[index].isWanted;
  }
  int place = 0;
  ++ledger_.findings.work;
  const auto visit = [&] {
    return Inference::visit(
        *step_.op, std::move(inputs), std::move(outputs), step_.decidesShapes,
        [&](const Expr& element) { return ledger_.limit(element, step_, place++, isGuess_); });
  };
  try {
    return visit();
  } catch (const Error& error) {
    // A guess that the operator rejects says nothing about a real run.
    if (!isGuess_ || error.code == ErrorCode::OutOfMemory) throw;
    Inference undecided;
    undecided.isDecided = false;
    return undecided;
  }
}

// Gives a bound to each dimension that data decides, and keeps a state that grows within its capacity.
// False if some state may not have the room.
bool SymbolicStep::settleDims(Inference& call, std::vector<int>& trusted) {
  outputBytes_.clear();
  // What the step finds in the data, which is one count for all of its outputs.
  const Expr found = anyOf(DataType::Int64);
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    Inference::Output& output = call.outputs[index];
    const uint64_t reserved = mostBytes(output.tensor);
    bool isCut = false;
    for (int axis = 0; axis < output.tensor.rank(); ++axis) {
      Expr& dim = output.tensor.dims[axis];
      const bool isOpen = (output.plan.openAxes >> axis & 1) != 0;
      if (isOpen) dim = Expr::opaque(0, dim, found, 0, output.plan.isUnbounded ? kUnlimited : dim.most());
      if (isOpen || (dim.sources() & Expr::kData) != 0)
        dim = ledger_.limit(dim, step_, kFirstOutputPlace + static_cast<int>(index) * limits::kRank + axis,
                            isGuess_);
      if (isOpen && output.plan.isUnbounded)
        output.tensor.layout = SymbolicTensor::withDims(output.tensor.type, output.tensor.dims).layout;
      if (output.plan.kind != Kind::Extension) continue;
      const auto capacity = static_cast<double>((*inputs_[output.plan.source]->capacity)[axis]);
      if (dim.most() <= capacity) continue;
      if (!ledger_.premises.trustsCapacity || dim.least() > capacity) return false;
      dim = dim.within(0, capacity);
      isCut = true;
    }
    if (isCut) trusted.push_back(inputs_[output.plan.source]->state);
    outputBytes_.push_back(output.plan.openAxes != 0 && !output.plan.isUnbounded && !isGuess_
                               ? reserved
                               : mostBytes(output.tensor));
    if (step_.decidesShapes && output.tensor.isSmall()) output.tensor.elements = output.tensor.listElements();
  }
  return true;
}

bool SymbolicStep::run(std::vector<int>& trusted, StepCosts& costs) {
  for (const Operand& operand : step_.inputs) inputs_.push_back(slots_.of(operand));
  Inference call = infer(true);
  if (call.isDecided && !settleDims(call, trusted)) {
    // It grows in place in some runs and is copied in others, so nothing is known of its strides.
    call = infer(false);
    if (call.isDecided) settleDims(call, trusted);
    for (Inference::Output& output : call.outputs)
      output.tensor.layout = Layout::unknown(output.tensor.rank());
  }
  const auto isTooLarge = [](const Inference::Output& output) {
    double count = 1;
    for (const Expr& dim : output.tensor.dims) count *= std::max(dim.most(), 1.0);
    return count > limits::kElements;
  };
  if (!call.isDecided || std::ranges::any_of(call.outputs, isTooLarge)) return false;

  costs = {call.scratchBytes};
  for (int index = 0; index < call.inputCount(); ++index) {
    if (call.inputs[index].copy == Copy::Never) continue;
    copyInput(call, index);
    costs.copies.add({std::min(index, InputSet::kDistinct)});
  }
  for (int index = 0; index < std::ssize(call.outputs); ++index) placeOutput(call, index);
  slots_.giveBuffer(slots_.scratch(), call.scratchBytes, false);
  slots_.clear(slots_.scratch());
  for (int index = 0; index < call.inputCount(); ++index) slots_.clear(slots_.copy(index));
  return true;
}

void SymbolicStep::copyInput(const Inference& call, int index) {
  Slot& from = *inputs_[index];
  Slot& copy = slots_.copy(index);
  bool isViewed = false;
  bool isReplaced = false;
  for (const Inference::Output& output : call.outputs) {
    isViewed |= (output.plan.kind == Kind::View || output.mayBeView) && output.plan.source == index;
    isReplaced |= output.plan.kind == Kind::Fresh && output.plan.reusable.contains(index);
  }
  // A run that does not copy holds on to the original instead.
  const bool mayStay = call.inputs[index].copy == Copy::Sometimes;
  const bool frees = step_.inputs[index].isConsumed && !(mayStay && isReplaced);
  const bool standsIn =
      mayStay && (isViewed || (frees && from.buffer != nullptr && from.buffer->references == 1));
  symbols_.make(copy, {}, mostBytes(SymbolicSlots::describe(from)),
                standsIn ? SymbolicSlots::heldBytes(from) : 0);
  copy.state = mayStay ? from.state : -1;
  copy.startsAtState = false;
  if (frees) slots_.clear(from);
  inputs_[index] = &copy;
}

bool SymbolicStep::isReplaceable(const Inference& call, int index) const {
  const Slot* slot = inputs_[index];
  if (slot == nullptr || slot->buffer == nullptr || slot->buffer->references != 1) return false;
  return slot == &slots_.copy(index) ||
         (step_.inputs[index].isConsumed && call.inputs[index].tensor.fillsBuffer);
}

void SymbolicStep::placeOutput(Inference& call, int index) {
  Inference::Output& output = call.outputs[index];
  const OutputPlan& plan = output.plan;
  if (plan.kind == Kind::Skipped) return;
  Slot& slot = slots_[step_.outputs[index].slot];
  if (plan.undoBytes > 0)
    slots_.giveBuffer(slots_.undoLog(step_.inputs[plan.source].undoLog), plan.undoBytes, false);

  const bool isShared = plan.kind != Kind::Fresh || output.mayBeView;
  Slot* source = isShared ? inputs_[plan.source] : nullptr;
  for (int input = 0; source == nullptr && input < call.inputCount(); ++input) {
    if (plan.reusable.contains(input) && isReplaceable(call, input)) source = inputs_[input];
  }
  const bool isUnchanged = plan.kind == Kind::View && source->symbolic != nullptr &&
                           source->symbolic->dims == output.tensor.dims &&
                           source->symbolic->layout.order == output.tensor.layout.order && plan.offset == 0;
  if (source == nullptr || output.mayBeView || output.tensor.isKnown()) {
    symbols_.make(slot, std::move(output.tensor), outputBytes_[index],
                  isShared ? SymbolicSlots::heldBytes(*source) : 0);
  } else {
    symbols_.assign(slot, std::move(output.tensor));
    slot.buffer = source->buffer;
    if (slot.buffer != nullptr) ++slot.buffer->references;
  }
  slot.isGuess = isGuess_;
  if (isGuess_) slot.openAxes = plan.openAxes != 0 ? plan.openAxes : UINT16_MAX;
  if (!isShared) return;
  slot.state = source->state;
  slot.startsAtState = source->startsAtState && (plan.kind == Kind::Extension || isUnchanged);
  // The end of the run knows a state that is still in place by its strides.
  if (slot.state >= 0 && slot.startsAtState) slot.tensor.strides = source->tensor.strides;
  if (plan.kind == Kind::Extension) source->hasGrown = slot.hasGrown = true;
}

}  // namespace plateau
