#include "core/shape.h"

#include <algorithm>

#include "core/error.h"

namespace plateau {
namespace {

void checkRank(int64_t rank) {
  if (rank > limits::kRank) fail(ErrorCode::Limit, "rank {} is above the limit of {}", rank, limits::kRank);
}

}  // namespace

Shape::Shape(std::span<const int64_t> dims) {
  checkRank(std::ssize(dims));
  for (const int64_t dim : dims) push(dim);
}

// Every step of a run copies shapes, and the default copy becomes memory.copy, a call out of wasm.
Shape& Shape::operator=(const Shape& other) {
  using Vector = int64_t __attribute__((vector_size(16)));
  using Pair [[gnu::aligned(8), gnu::may_alias]] = Vector;
  static_assert(limits::kRank % 2 == 0);
#pragma clang loop unroll(full)
  for (int axis = 0; axis < limits::kRank; axis += 2) {
    *reinterpret_cast<Pair*>(dims_ + axis) = *reinterpret_cast<const Pair*>(other.dims_ + axis);
  }
  rank_ = other.rank_;
  return *this;
}

Shape Shape::filled(int64_t rank, int64_t value) {
  checkRank(rank);
  Shape shape;
  while (shape.rank_ < rank) shape.dims_[shape.rank_++] = value;
  return shape;
}

Shape Shape::iota(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push(axis);
  return shape;
}

bool Shape::operator==(const Shape& other) const {
  if (rank_ != other.rank_) return false;
  for (int axis = 0; axis < rank_; ++axis) {
    if (dims_[axis] != other.dims_[axis]) return false;
  }
  return true;
}

void Shape::push(int64_t dim) {
  checkRank(rank_ + 1);
  dims_[rank_++] = dim;
}

void Shape::append(const Shape& more) {
  for (const int64_t dim : more) push(dim);
}

void Shape::insert(int axis, int64_t dim) {
  for (int i = axis; i < rank_; ++i) std::swap(dim, dims_[i]);
  push(dim);
}

void Shape::erase(int axis) {
  int64_t carried = dims_[--rank_];
  for (int i = rank_ - 1; i >= axis; --i) std::swap(carried, dims_[i]);
}

Shape Shape::slice(int first, int last) const {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push(dims_[axis]);
  return part;
}

Shape Shape::permuted(const Shape& order) const {
  Shape result;
  for (const int64_t axis : order) result.push(dims_[axis]);
  return result;
}

int64_t Shape::count(int first, int last) const {
  int64_t product = 1;
  bool hasZero = false;
  for (int axis = first; axis < last; ++axis) {
    const int64_t dim = dims_[axis];
    require(dim >= 0, "the shape {} has a negative dimension", *this);
    hasZero |= dim == 0;
    product *= std::clamp<int64_t>(dim, 1, limits::kElements + 1);
    if (product > limits::kElements) {
      fail(ErrorCode::Limit, "the shape {} is above the limit of {} elements", *this, limits::kElements);
    }
  }
  return hasZero ? 0 : product;
}

Strides contiguousStrides(const Shape& shape) {
  Strides strides = shape;
  // Unsigned, since the shape may not have been checked yet.
  uint64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Strides stridesInOrder(const Shape& shape, const Shape& order) {
  const Strides ordered = contiguousStrides(shape.permuted(order));
  Strides strides = shape;
  for (int i = 0; i < order.rank(); ++i) strides[static_cast<int>(order[i])] = ordered[i];
  return strides;
}

Shape channelsLastOrder(int rank) {
  Shape order = Shape::iota(rank);
  if (rank > 2) {
    order.erase(1);
    order.push(1);
  }
  return order;
}

int normalizeAxis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[result.rank() - shorter.rank() + axis];
    if (dim == 1) dim = shorter[axis];
    require(shorter[axis] == 1 || shorter[axis] == dim, "the shapes {} and {} do not broadcast", a, b);
  }
  return result;
}

}  // namespace plateau
