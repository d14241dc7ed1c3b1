#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "core/limits.h"

namespace plateau {

// One integer per axis, stored inline: dimensions, and also strides, axes and permutations.
// Growing past limits::kRank fails with Limit. Indexing is not checked.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);
  Shape(const Shape& other) { *this = other; }
  Shape& operator=(const Shape& other);
  ~Shape() = default;
  static Shape filled(int64_t rank, int64_t value);
  // 0, 1, ... rank - 1.
  static Shape iota(int rank);

  int rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& back() { return dims_[rank_ - 1]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  int64_t* begin() { return dims_; }
  int64_t* end() { return dims_ + rank_; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  bool operator==(const Shape& other) const;

  void push(int64_t dim);
  void append(const Shape& more);
  void insert(int axis, int64_t dim);
  void erase(int axis);
  // Axes from `first` up to but not including `last`.
  Shape slice(int first, int last) const;
  // result[i] = (*this)[order[i]].
  Shape permuted(const Shape& order) const;

  // The number of elements. Fails on a negative dimension, and if the dimensions other than zeros multiply
  // to more than limits::kElements. So any product of a valid shape's dimensions fits an int.
  int64_t count() const { return count(0, rank_); }
  int64_t count(int first, int last) const;

 private:
  int64_t dims_[limits::kRank];
  int rank_ = 0;
};

// In elements, never negative. Zero repeats an element; an axis of size 1 may have any stride.
using Strides = Shape;

Strides contiguousStrides(const Shape& shape);
// Dense strides with the axes laid out in `order`, outermost first.
Strides stridesInOrder(const Shape& shape, const Shape& order);
// The order of an NCHW shape's axes when it is stored as NHWC: 0, 2, 3, ... 1.
Shape channelsLastOrder(int rank);

// Turns an axis in [-rank, rank) into one in [0, rank), or fails.
int normalizeAxis(int64_t axis, int rank);
// The shape that both broadcast to, by NumPy's rule. Fails if there is none.
Shape broadcastShapes(const Shape& a, const Shape& b);

constexpr int64_t ceilDiv(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

}  // namespace plateau
