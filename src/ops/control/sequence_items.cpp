#include "ops/control/sequence_items.h"

#include <algorithm>
#include <cstring>

#include "kernels/movement/copy.h"

namespace plateau {

int64_t itemBytes(DataType type, int64_t elements) {
  return int64_t{sizeof(ItemHeader)} +
         roundUp(static_cast<int64_t>(byteSize(type, elements)), alignof(ItemHeader));
}

std::byte* writeItem(const Tensor& item, std::byte* to) {
  ItemHeader header{item.rank(), {}};
  std::ranges::copy(item.shape, header.dims);
  std::memcpy(to, &header, sizeof header);
  kernels::copy(item, Tensor::contiguous(item.type, item.shape, to + sizeof header));
  return to + itemBytes(item.type, item.count());
}

Tensor SequenceItems::at(int64_t offset) const {
  ItemHeader header;
  std::memcpy(&header, sequence_.data + offset, sizeof header);
  Shape shape;
  for (int axis = 0; axis < header.rank; ++axis) shape.push(header.dims[axis]);
  return Tensor::contiguous(elementOf(sequence_.type), shape, sequence_.data + offset + sizeof header);
}

int64_t SequenceItems::after(int64_t offset) const {
  return offset + itemBytes(elementOf(sequence_.type), at(offset).count());
}

int64_t SequenceItems::count() const {
  int64_t items = 0;
  for (int64_t offset = 0; offset < end(); offset = after(offset)) ++items;
  return items;
}

int64_t SequenceItems::offsetOf(int64_t position) const {
  int64_t offset = 0;
  for (; position > 0; --position) offset = after(offset);
  return offset;
}

int64_t checkPosition(int64_t position, int64_t items, int spare) {
  require(position >= -items && position < items + spare, "the position {} is out of range for {} items",
          position, items);
  return position < 0 ? position + items : position;
}

DataType takeSequence(Setup& setup) {
  require(isSequence(setup.inputType(0)), "input 0 must be a sequence, not {}", setup.inputType(0));
  setup.acceptsSpecial({0});
  setup.acceptsStrides({0});
  return elementOf(setup.inputType(0));
}

const Tensor& sequenceInput(const Call& call) {
  require(call.input(0).type != DataType::Undefined, "input 0 is an empty optional");
  return call.input(0);
}

void giveSequence(Setup& setup, DataType element) {
  if (kSubByteTypes.contains(element)) unsupported("sequences of {} are not supported", element);
  setup.outputType(0, sequenceOf(element));
  setup.neverFold();
}

}  // namespace plateau
