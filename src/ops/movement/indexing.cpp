#include "ops/movement/indexing.h"

#include "kernels/movement/copy.h"
#include "ops/framework/inference.h"

namespace plateau {

Integers::Integers(const Tensor& tensor)
    : data_(tensor.data),
      size_(static_cast<int>(tensor.rank() == 1 ? tensor.shape[0] : tensor.count())),
      isWide_(tensor.type == DataType::Int64) {}

void Integers::failOutOfRange(int64_t index, int64_t dim) {
  fail(ErrorCode::InvalidInput, "the index {} is out of range for an axis of size {}", index, dim);
}

ListArgument::ListArgument(Setup& setup, std::string_view attribute, int input, int sinceOpset)
    : input_(setup.opset() >= sinceOpset && setup.hasInput(input) ? input : -1), isGiven_(input_ >= 0) {
  if (isGiven_) {
    setup.requireTypes({input}, kIndexTypes);
    setup.readsValues({input});
  } else if (setup.attributes().has(attribute)) {
    const std::span<const int64_t> values = setup.attributes().integers(attribute);
    attribute_.assign(values.begin(), values.end());
    isGiven_ = true;
  }
}

Integers ListArgument::read(const Call& call) const {
  return input_ >= 0 ? Integers(call.input(input_)) : Integers(attribute_);
}

Exprs ListArgument::read(const Inference& call) const {
  if (input_ >= 0) return call.elements(input_);
  Exprs list;
  for (const int64_t value : attribute_) list.emplace_back(static_cast<double>(value));
  return list;
}

Shape distinctAxes(Integers list, int rank) {
  if (list.empty()) return Shape::iota(rank);
  Shape axes;
  uint32_t seen = 0;
  for (int i = 0; i < list.size(); ++i) {
    const int axis = normalizeAxis(list[i], rank);
    require((seen >> axis & 1U) == 0, "axis {} is repeated", axis);
    seen |= 1U << axis;
    axes.push(axis);
  }
  return axes;
}

Cursor::Cursor(const Shape& shape, const Strides& strides) : rank_(shape.rank()) {
  for (int axis = 0; axis < rank_; ++axis) {
    index_[axis] = 0;
    dims_[axis] = static_cast<int>(shape[axis]);
    strides_[axis] = static_cast<size_t>(strides[axis]);
  }
}

void Cursor::advance() {
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    offset_ += strides_[axis];
    if (++index_[axis] < dims_[axis]) return;
    offset_ -= strides_[axis] * index_[axis];
    index_[axis] = 0;
  }
}

AxisLayout::AxisLayout(const Tensor& tensor, int axis)
    : outer(1), size(static_cast<size_t>(tensor.shape[axis])), sliceBytes(elementSize(tensor.type)) {
  for (int i = 0; i < axis; ++i) outer *= static_cast<size_t>(tensor.shape[i]);
  for (int i = axis + 1; i < tensor.rank(); ++i) sliceBytes *= static_cast<size_t>(tensor.shape[i]);
}

Tensor narrowed(const Tensor& tensor, int axis, int64_t first, int64_t size) {
  Tensor part = tensor;
  part.shape[axis] = size;
  if (part.count() > 0)
    part.data += static_cast<size_t>(first * tensor.strides[axis]) * elementSize(part.type);
  return part;
}

DataType typeAttribute(const Setup& setup, std::string_view name, DataType fallback, TypeSet allowed) {
  const Attributes& attributes = setup.attributes();
  const DataType type = attributes.has(name) ? typeFromOnnx(attributes.integer(name)) : fallback;
  require(allowed.contains(type), "its output cannot be {}", type);
  return type;
}

}  // namespace plateau
