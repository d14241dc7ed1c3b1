#include "runtime/estimate/tracer.h"

#include <algorithm>

#include "core/element_store.h"
#include "kernels/movement/copy.h"
#include "symbolic/symbolic_tensor.h"

namespace plateau {
namespace {

// Whether its rows can be viewed and copied one by one.
bool hasRows(const Tensor& tensor) {
  const DataType type = tensor.type;
  return type != DataType::Undefined && !isSequence(type) && !isEncoded(type) &&
         !kSubByteTypes.contains(type);
}

Exprs dimsOf(const Slot& slot) {
  if (slot.symbolic != nullptr) return slot.symbolic->dims;
  return {slot.tensor.shape.begin(), slot.tensor.shape.end()};
}

// Largest shapes can agree by chance, so this checks the formulas.
bool regroupsAtEverySize(std::span<const Expr> from, int fromAxis, std::span<const Expr> to, int toAxis) {
  return product(from.first(fromAxis)) == product(to.first(toAxis)) &&
         (exactQuotient(from[fromAxis], to[toAxis]) || exactQuotient(to[toAxis], from[fromAxis]));
}

}  // namespace

Tracer::Tracer(Trace& trace, const Routine& main, size_t first, SlotTable& slots)
    : trace_(trace), main_(main), slots_(slots), valueOf_(main.endSlot, Trace::kNone) {
  trace = {};
  trace.firstStep = first;
  trace.steps.resize(main.steps.size() - first);
  size_t values = main.endSlot;
  for (const Step& step : std::span(main.steps).subspan(first)) values += step.outputs.size();
  trace.values.reserve(values);
  // Values are numbered in the order in which they are made.
  for (int slot = 0; slot < main.endSlot; ++slot) {
    if (slots[slot].buffer == nullptr && slots[slot].tensor.data == nullptr) continue;
    addValue(slot);
  }
  takePeak();
}

int Tracer::addValue(int slot) {
  Trace::Value& value = trace_.values.emplace_back();
  if (const Tensor& tensor = slots_[slot].tensor; slots_[slot].hasShape) {
    value.type = decodedType(tensor.type);
    value.shape = tensor.shape;
    std::ranges::copy(tensor.memoryOrder(), value.order);
  }
  return valueOf_[slot] = static_cast<int>(trace_.values.size()) - 1;
}

uint64_t Tracer::takePeak() {
  const uint64_t bytes = slots_.region().peakBytes();
  peakBytes_ = std::max(peakBytes_, bytes);
  slots_.region().resetPeak();
  return bytes;
}

void Tracer::beforeStep(const Step& step) {
  Trace::Step& traced = trace_.steps[position_];
  traced.liveBytes = slots_.region().liveBytes();
  traced.readsShapeOnly = step.op->traits.readsShapeOnly;
  traced.standsApart = step.control != nullptr || step.op->traits.sizeDependsOnData;
  takePeak();
  canCut_ = !traced.standsApart;
  inputs_.assign(step.inputs.size(), {});
  traced.inputs.assign(step.inputs.size(), Trace::kNone);
  traced.inputBytes.resize(step.inputs.size());
  for (const int slot : step.captures) {
    if (valueOf_[slot] != Trace::kNone) trace_.values[valueOf_[slot]].lastRead = static_cast<int>(position_);
  }
  for (size_t index = 0; index < step.inputs.size(); ++index) {
    const Operand& operand = step.inputs[index];
    const Slot* slot = slots_.of(operand);
    if (slot == nullptr) continue;
    if (operand.slot != Operand::kNone) traced.inputs[index] = valueOf_[operand.slot];
    if (traced.inputs[index] != Trace::kNone)
      trace_.values[traced.inputs[index]].lastRead = static_cast<int>(position_);
    canCut_ &=
        slot->hasShape && !slot->isGuess && slot->state < 0 && slot->tensor.type != DataType::Undefined;
    if (!canCut_) continue;

    Input& input = inputs_[index] = {slot->tensor, dimsOf(*slot), {}, slot->buffer};
    traced.inputBytes[index] = slot->tensor.bytes();
    if (!step.op->traits.readsValues.contains(index)) continue;
    const SymbolicTensor* symbolic = slot->symbolic;
    canCut_ = slot->hasElements || (symbolic != nullptr && !symbolic->elements.empty());
    if (!canCut_) continue;
    input.elements.resize(slot->tensor.bytes() + 1);
    input.tensor = Tensor::contiguous(slot->tensor.type, slot->tensor.shape, input.elements.data());
    if (slot->hasElements) kernels::copy(slot->tensor, input.tensor);
    for (size_t at = 0; !slot->hasElements && at < symbolic->elements.size(); ++at)
      storeReal(input.tensor, at, symbolic->elements[at].most());
  }
}

void Tracer::afterStep(const Step& step, const StepCosts& costs) {
  Trace::Step& traced = trace_.steps[position_];
  traced.peakBytes = takePeak();
  traced.scratchBytes = costs.scratchBytes > 0 ? RunRegion::sizeFor(costs.scratchBytes) : 0;
  traced.copies = costs.copies;
  traced.outputs.reserve(step.outputs.size());
  for (const Result& result : step.outputs) {
    const Slot& slot = slots_[result.slot];
    traced.outputs.push_back(result.isWanted ? addValue(result.slot) : Trace::kNone);
    if (!result.isWanted) {
      // An operator may make it all the same.
      if (slot.buffer != nullptr) traced.scratchBytes += slot.buffer->bytes;
      continue;
    }
    traced.standsApart |= !slot.hasShape || slot.isGuess;
    canCut_ &= !traced.standsApart && hasRows(slot.tensor) && slot.tensor.count() > 0;
    // An input that the step consumes may be kept for a member, and then cannot be overwritten.
    bool isView = false;
    for (size_t input = 0; input < inputs_.size(); ++input)
      isView |= inputs_[input].buffer == slot.buffer && !step.inputs[input].isConsumed;
    if (slot.buffer != nullptr && !isView) traced.madeBytes += slot.buffer->bytes;
  }
  if (canCut_ && !traced.outputs.empty() && traced.outputs[0] != Trace::kNone) findWays(step, traced);
}

void Tracer::findWays(const Step& step, Trace::Step& traced) {
  std::vector<const Tensor*> tensors(inputs_.size());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (slots_.of(step.inputs[index]) != nullptr) tensors[index] = &inputs_[index].tensor;
  }
  std::vector<OutputPlan> plans;
  for (const Result& result : step.outputs) plans.push_back({&slots_[result.slot].tensor, result.isWanted});
  inputs = tensors;
  outputs = plans;
  try {
    for (int axis = 0; axis < plans[0].tensor->rank(); ++axis) addWay(step, traced, axis);
  } catch (const Error& error) {
    // The largest sizes of a range need not suit the operator.
    if (error.code == ErrorCode::OutOfMemory) throw;
  }
}

void Tracer::addWay(const Step& step, Trace::Step& traced, int axis) {
  const int64_t length = outputs[0].tensor->shape[axis];
  for (const OutputPlan& plan : outputs) {
    if (plan.wanted && (axis >= plan.tensor->rank() || plan.tensor->shape[axis] != length)) return;
  }
  std::vector<Reach> reaches(inputs.size());
  Cut cut(*this, axis, reaches);
  if (!step.op->reach(cut)) return;

  const Slot& output = slots_[step.outputs[0].slot];
  if (cut.isRegrouped && !regroupsAtEverySize(inputs_[0].dims, reaches[0].axis, dimsOf(output), axis)) return;
  Trace::Way way{axis, cut.spareRows, {}};
  for (size_t index = 0; index < reaches.size(); ++index) {
    Reach reach = reaches[index];
    if (reach.axis == Reach::kWhole || traced.readsShapeOnly.contains(index)) continue;
    const Tensor& tensor = *inputs[index];
    const int64_t rows = tensor.shape[reach.axis];
    if (!hasRows(tensor) || rows == 0) return;
    if (cut.mayShift && (output.symbolic != nullptr || !inputs_[index].dims[reach.axis].isConstant())) {
      reach.first -= reach.per;
      reach.last += reach.per;
    }
    way.links.push_back({static_cast<int>(index), static_cast<int>(rows), tensor.bytes() / rows, reach});
  }
  traced.ways.push_back(std::move(way));
}

void Tracer::afterReleases(const Step& step) {
  Trace::Step& traced = trace_.steps[position_];
  for (const int slot : step.releases) {
    const int value = std::exchange(valueOf_[slot], Trace::kNone);
    if (value == Trace::kNone) continue;
    trace_.values[value].freedAfter = static_cast<int>(position_);
    traced.frees.push_back(value);
  }
  for (size_t output = 0; output < traced.outputs.size(); ++output) {
    const Slot& slot = slots_[step.outputs[output].slot];
    if (traced.outputs[output] == Trace::kNone || slot.buffer == nullptr) continue;
    const bool fills = slot.symbolic != nullptr ? slot.symbolic->fillsBuffer
                                                : fillsBuffer(slot) && Layout::of(slot.tensor).isDense();
    trace_.values[traced.outputs[output]].standsAlone = fills && slot.buffer->references == 1;
  }
  ++position_;
}

void Tracer::setApart(size_t step) {
  if (step >= trace_.firstStep) trace_.steps[step - trace_.firstStep].standsApart = true;
}

void Tracer::beforeEnd(bool hasStream) {
  takePeak();
  trace_.copiesAtEnd = hasStream ? INT_MAX / 2 : 0;
  for (const Operand& result : main_.results) {
    const int value = result.slot != Operand::kNone ? valueOf_[result.slot] : Trace::kNone;
    if (value == Trace::kNone) continue;
    const Slot& slot = slots_[result.slot];
    if (!slot.hasShape || isContiguous(slot)) continue;
    ++trace_.copiesAtEnd;
    trace_.values[value].isCopiedAtEnd = true;
  }
}

void Tracer::afterEnd() {
  trace_.endBytes = takePeak();
  trace_.findDimensions();
}

}  // namespace plateau
