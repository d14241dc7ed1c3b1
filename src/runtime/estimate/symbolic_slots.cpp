#include "runtime/estimate/symbolic_slots.h"

#include <algorithm>
#include <utility>

#include "core/element_store.h"
#include "memory/poison.h"

namespace plateau {

bool Summary::include(const Summary& other) {
  isGuess |= other.isGuess;
  openAxes |= other.openAxes;
  heldBytes = std::max(heldBytes, other.heldBytes);
  if (state != other.state || stateStrides != other.stateStrides) stateStrides.reset();
  hasGrown &= other.hasGrown && state == other.state;
  state = std::max(state, other.state);
  hasShape &= other.hasShape;
  if (!hasShape) return true;
  if (tensor.type != other.tensor.type && decodedType(tensor.type) == decodedType(other.tensor.type)) {
    // A cache that may be encoded: counting it as a decoded copy of unknown layout covers both.
    tensor.type = decodedType(tensor.type);
    tensor.layout = Layout::unknown(tensor.rank());
  }
  hasShape =
      tensor.rank() == other.tensor.rank() && decodedType(tensor.type) == decodedType(other.tensor.type);
  if (hasShape) tensor.include(other.tensor);
  return hasShape;
}

SymbolicTensor SymbolicSlots::describe(const Slot& slot) {
  if (slot.symbolic != nullptr) return *slot.symbolic;
  Tensor visible = slot.tensor;
  if (!slot.hasElements) visible.data = nullptr;
  SymbolicTensor tensor = SymbolicTensor::of(visible);
  tensor.fillsBuffer = tensor.layout.isDense() && fillsBuffer(slot);
  return tensor;
}

Expr SymbolicSlots::scalar(const Slot& slot) {
  if (const std::optional<int64_t> known = scalarIn(slot)) return static_cast<double>(*known);
  return slot.symbolic != nullptr ? slot.symbolic->anyElement() : anyOf(slot.tensor.type);
}

Summary SymbolicSlots::summarize(const Slot& slot) {
  Summary summary{slot.hasShape, {}, heldBytes(slot), slot.isGuess, slot.openAxes, slot.state, slot.hasGrown};
  if (slot.hasShape) summary.tensor = describe(slot);
  if (slot.state >= 0 && slot.startsAtState) summary.stateStrides = slot.tensor.strides;
  return summary;
}

void SymbolicSlots::assign(Slot& slot, SymbolicTensor tensor) {
  const Shape shape = tensor.largestShape();
  shape.count();
  slot.tensor = {tensor.type, shape, tensor.layout.stridesFor(shape)};
  slot.hasElements = false;
  slot.symbolic = nullptr;
  const bool isPlain =
      tensor.hasConstantDims() && tensor.layout.isDense() && tensor.elements.empty() && !tensor.elementBounds;
  if (!isPlain)
    slot.symbolic = described_.emplace_back(std::make_unique<SymbolicTensor>(std::move(tensor))).get();
}

void SymbolicSlots::make(Slot& slot, SymbolicTensor tensor, uint64_t bytes, uint64_t heldBytes) {
  // What is the same in every run becomes an ordinary value again, which operators can compute with.
  const bool isKnown = tensor.isKnown();
  assign(slot, std::move(tensor));
  if (isKnown) bytes = std::max(bytes, slot.tensor.bytes());
  // A buffer's size already has its red zone.
  slots_.giveBuffer(slot, std::max(bytes, heldBytes > 0 ? heldBytes - kRedZoneBytes : 0), isKnown);
  if (!isKnown || !slot.hasElements) {
    slot.hasElements = slot.symbolic == nullptr && slot.tensor.count() == 0;
    slot.tensor.data = slot.hasElements ? SlotTable::noElements() : nullptr;
    return;
  }
  const Exprs& elements = std::exchange(slot.symbolic, nullptr)->elements;
  for (size_t index = 0; index < elements.size(); ++index)
    storeReal(slot.tensor, index, elements[index].most());
}

void SymbolicSlots::restore(Slot& slot, const Summary& summary) {
  slots_.clear(slot);
  if (summary.hasShape) {
    make(slot, summary.tensor, 0, summary.heldBytes);
  } else {
    slot.hasShape = slot.hasElements = false;
  }
  slot.isGuess = summary.isGuess;
  slot.openAxes = summary.openAxes;
  slot.state = summary.state;
  slot.hasGrown = summary.hasGrown;
  slot.startsAtState = summary.stateStrides.has_value();
  if (summary.stateStrides) slot.tensor.strides = *summary.stateStrides;
}

void SymbolicSlots::collect() {
  constexpr size_t kFewest = 64;
  if (described_.size() < std::max({2 * kept_, kFewest, slots_.all().size() / 4})) return;
  std::vector<const SymbolicTensor*> inUse;
  for (const Slot& slot : slots_.all()) {
    if (slot.symbolic != nullptr) inUse.push_back(slot.symbolic);
  }
  std::ranges::sort(inUse);
  std::erase_if(described_,
                [&](const auto& tensor) { return !std::ranges::binary_search(inUse, tensor.get()); });
  kept_ = described_.size();
}

}  // namespace plateau
