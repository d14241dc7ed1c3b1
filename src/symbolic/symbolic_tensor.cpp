#include "symbolic/symbolic_tensor.h"

#include <algorithm>
#include <utility>

namespace plateau {
namespace {

// Tells the result of broadcasting from other functions of the same two dimensions.
constexpr int kBroadcast = -1;

bool isNumber(DataType type) { return kNumberTypes.contains(type) || type == DataType::Bool; }

}  // namespace

int64_t offsetOfElement(const Shape& shape, const Strides& strides, int64_t index) {
  int64_t offset = 0;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--])
    offset += index % shape[axis] * strides[axis];
  return offset;
}

SymbolicTensor SymbolicTensor::of(const Tensor& tensor) {
  SymbolicTensor result{tensor.type, {}, Layout::of(tensor)};
  result.dims.reserve(tensor.rank());
  for (const int64_t dim : tensor.shape) result.dims.emplace_back(static_cast<double>(dim));
  if (tensor.data == nullptr || !result.isSmall()) return result;
  for (int64_t index = 0, count = tensor.count(); index < count; ++index)
    result.elements.emplace_back(tensor.realAt(offsetOfElement(tensor.shape, tensor.strides, index)));
  return result;
}

SymbolicTensor SymbolicTensor::withDims(DataType type, Exprs dims) {
  SymbolicTensor result{.type = type, .dims = std::move(dims), .fillsBuffer = true};
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result.dims[axis].most() > 1) result.layout.order.push(axis);
  }
  return result;
}

bool SymbolicTensor::hasConstantDims() const { return std::ranges::all_of(dims, &Expr::isConstant); }

bool SymbolicTensor::isKnown() const {
  return !elements.empty() && std::ranges::all_of(elements, &Expr::isConstant) && layout.isContiguous();
}

Shape SymbolicTensor::largestShape() const {
  Shape shape;
  for (const Expr& dim : dims) shape.push(static_cast<int64_t>(std::min(dim.most(), 0x1p62)));
  return shape;
}

bool SymbolicTensor::isSmall() const {
  return isNumber(type) && hasConstantDims() && product(dims).most() <= kMostElements;
}

Exprs SymbolicTensor::listElements() const {
  Exprs list = elements;
  for (const auto count = static_cast<size_t>(product(dims).most()); list.size() < count;)
    list.push_back(anyElement());
  return list;
}

Expr SymbolicTensor::anyElement() const {
  if (elements.empty()) return elementBounds ? elementBounds->another() : anyOf(type);
  Expr bounds = elements[0];
  for (const Expr& element : elements) bounds = either(bounds, element);
  return bounds;
}

Expr::Sources SymbolicTensor::sources() const {
  Expr::Sources all = elementBounds ? elementBounds->sources() : 0;
  for (const Expr& dim : dims) all |= dim.sources();
  for (const Expr& element : elements) all |= element.sources();
  return all;
}

void SymbolicTensor::include(const SymbolicTensor& other) {
  if (!elements.empty() && dims == other.dims && !other.elements.empty()) {
    for (size_t index = 0; index < elements.size(); ++index)
      elements[index] = either(elements[index], other.elements[index]);
  } else {
    const Expr bounds = either(anyElement(), other.anyElement());
    forgetElements();
    if (bounds.least() > -kUnlimited || bounds.most() < kUnlimited) elementBounds = bounds;
  }
  for (int axis = 0; axis < rank(); ++axis) dims[axis] = either(dims[axis], other.dims[axis]);
  fillsBuffer &= other.fillsBuffer;
  // Only the order of the axes counts, so small dimensions stand in for the real ones.
  Shape shape;
  for (const Expr& dim : other.dims) shape.push(static_cast<int64_t>(std::min(dim.most(), 2.0)));
  layout.include({type, shape, other.layout.stridesFor(shape)});
  layout.doubt(other.layout.certainty);
  if (layout.certainty == Layout::Certainty::Unknown) layout = Layout::unknown(rank());
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr anyOf(DataType type) {
  if (type == DataType::Bool) return Expr::unknown(0, 1, Expr::kData);
  if (!kIntegerTypes.contains(type)) return Expr::unknown(-kUnlimited, kUnlimited, Expr::kData, false);
  // A wider type's limits are no bound on a size, so they count as none.
  const double values = elementSize(type) < 4 ? 1 << (8 * elementSize(type)) : kUnlimited;
  return kSignedTypes.contains(type) ? Expr::unknown(-values / 2, values / 2 - 1, Expr::kData)
                                     : Expr::unknown(0, values - 1, Expr::kData);
}

Expr commonDim(const Expr& a, const Expr& b) { return a.within(b.least(), b.most()); }

Expr broadcastDim(const Expr& a, const Expr& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  const bool aMayRepeat = a.least() <= 1 && a.most() >= 1;
  const bool bMayRepeat = b.least() <= 1 && b.most() >= 1;
  if (a == b || (!aMayRepeat && !bMayRepeat)) return commonDim(a, b);
  if (aMayRepeat != bMayRepeat) return aMayRepeat ? b : a;
  return Expr::opaque(kBroadcast, a, b, std::min(a.least(), b.least()), std::max(a.most(), b.most()));
}

Exprs broadcastDims(const Exprs& a, const Exprs& b) {
  Exprs result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back)
    result[result.size() - back] = broadcastDim(a[a.size() - back], b[b.size() - back]);
  return result;
}

}  // namespace plateau
