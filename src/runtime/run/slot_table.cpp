#include "runtime/run/slot_table.h"

#include <utility>

#include "kernels/movement/copy.h"
#include "symbolic/symbolic_tensor.h"

namespace plateau {

int SlotTable::slotCount(const Program& program) {
  return program.main.endSlot +
         static_cast<int>(program.main.results.size() + program.mostInputs + program.mostOutputs) +
         program.undoLogs + 2;
}

SlotTable::SlotTable(const Program& program, Heap& heap)
    : region_(slotCount(program), heap),
      slots_(slotCount(program)),
      firstResult_(program.main.endSlot),
      firstCopy_(firstResult_ + static_cast<int>(program.main.results.size()) + program.undoLogs),
      isDry_(false) {}

SlotTable::SlotTable(const Program& program, std::span<std::byte> reserve)
    : region_(slotCount(program), reserve),
      slots_(slotCount(program)),
      firstResult_(program.main.endSlot),
      firstCopy_(firstResult_ + static_cast<int>(program.main.results.size()) + program.undoLogs),
      isDry_(true) {}

std::byte* SlotTable::noElements() {
  alignas(RunRegion::kAlignment) static std::byte nothing[RunRegion::kAlignment];
  return nothing;
}

void SlotTable::clearAll() {
  for (Slot& slot : slots_) clear(slot);
  region_.finish();
}

std::span<Slot> SlotTable::lend(size_t count) {
  std::vector<Slot> slots(count);
  lentBuffers_ = std::vector<RunRegion::Buffer>(count);
  region_.lend(lentBuffers_);
  return lentSlots_ = std::move(slots);
}

void SlotTable::takeBack() {
  for (Slot& slot : lentSlots_) clear(slot);
  region_.takeBack(lentBuffers_);
  for (Slot& slot : slots_) {
    if (slot.buffer >= lentBuffers_.data() && slot.buffer < lentBuffers_.data() + lentBuffers_.size())
      slot.buffer = slot.buffer->above;
  }
  lentSlots_ = std::vector<Slot>();
  lentBuffers_ = std::vector<RunRegion::Buffer>();
}

void SlotTable::clear(Slot& slot) {
  region_.release(std::exchange(slot.buffer, nullptr));
  slot.tensor.data = nullptr;
  slot.capacity = nullptr;
  slot.state = -1;
  slot.hasShape = slot.hasElements = true;
  slot.isGuess = false;
  slot.hasGrown = false;
  slot.openAxes = 0;
  slot.symbolic = nullptr;
}

void SlotTable::clearRoutine(const Routine& routine) {
  for (int slot = routine.firstSlot; slot < routine.endSlot; ++slot) clear(slots_[slot]);
}

void SlotTable::alias(Slot& to, const Slot& from) {
  if (from.buffer != nullptr) ++from.buffer->references;
  region_.release(to.buffer);
  to = from;
  to.capacity = nullptr;
  to.unread = nullptr;
  to.hasElements |= !isDry_;
  if (!to.hasElements) to.tensor.data = nullptr;
}

void SlotTable::follow(const SlotTable& live) {
  region_.mirror(live.region_);
  for (size_t index = 0; index < slots_.size(); ++index) {
    slots_[index] = live.slots_[index];
    slots_[index].buffer = region_.counterpart(live.slots_[index].buffer, live.region_);
  }
}

void SlotTable::compact() {
  region_.compact();
  for (std::vector<Slot>* slots : {&slots_, &lentSlots_}) {
    for (Slot& slot : *slots) {
      if (slot.buffer != nullptr && slot.tensor.data != nullptr) slot.tensor.data += slot.buffer->shift;
    }
  }
}

void SlotTable::giveBuffer(Slot& slot, uint64_t bytes, bool withElements) {
  slot.hasElements = !isDry_ || (withElements && bytes <= kLargestDryBytes &&
                                 region_.hasRoomFor(bytes + 2 * RunRegion::kAlignment));
  if (bytes == 0) {
    slot.hasElements = true;
    slot.tensor.data = noElements();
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

void SlotTable::make(Slot& slot, DataType type, const Shape& shape, bool withElements) {
  const Tensor tensor = Tensor::contiguous(type, shape);
  clear(slot);
  slot.tensor = tensor;
  giveBuffer(slot, tensor.bytes(), withElements);
}

void SlotTable::copyInto(Slot& to, const Slot& from, const Strides& strides) {
  to.tensor.type = decodedType(from.tensor.type);
  to.tensor.shape = from.tensor.shape;
  to.tensor.strides = strides;
  to.isGuess = from.isGuess;
  to.openAxes = from.openAxes;
  giveBuffer(to, to.tensor.bytes(), from.hasElements);
  if (to.hasElements) kernels::copy(from.tensor, to.tensor);
}

void SlotTable::makeDense(Slot& slot) {
  copyInto(spare(), slot, contiguousStrides(slot.tensor.shape));
  alias(slot, spare());
  clear(spare());
}

bool isContiguous(const Slot& slot) {
  return slot.symbolic != nullptr ? slot.symbolic->layout.isContiguous() : slot.tensor.isContiguous();
}

std::optional<int64_t> scalarIn(const Slot& slot) {
  if (!slot.hasShape) return std::nullopt;
  if (slot.symbolic != nullptr) return std::nullopt;
  require(slot.tensor.type != DataType::Undefined && slot.tensor.count() == 1,
          "a condition or trip count must hold one value, but has the shape {}", slot.tensor.shape);
  if (!slot.hasElements && slot.tensor.data == nullptr) return std::nullopt;
  return slot.tensor.integerAt(0);
}

}  // namespace plateau
