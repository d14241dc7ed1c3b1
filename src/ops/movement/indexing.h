#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/movement/copy.h"
#include "ops/framework/operator.h"

// What the operators that move elements about have in common.
namespace plateau {

class Expr;
class Inference;

// The elements of a contiguous int32 or int64 tensor, or of an attribute.
class Integers {
 public:
  Integers() = default;
  explicit Integers(std::span<const int64_t> values) : data_(values.data()), size_(std::ssize(values)) {}
  explicit Integers(const Tensor& tensor);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](size_t at) const {
    return isWide_ ? static_cast<const int64_t*>(data_)[at] : static_cast<const int32_t*>(data_)[at];
  }
  // The element as a position on an axis of size `dim`, counting from the end if negative, or fails.
  [[gnu::always_inline]] size_t position(size_t at, int64_t dim) const {
    const int64_t index = (*this)[at];
    const int64_t position = index < 0 ? index + dim : index;
    if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(dim)) failOutOfRange(index, dim);
    return static_cast<size_t>(position);
  }

 private:
  [[noreturn]] static void failOutOfRange(int64_t index, int64_t dim);

  const void* data_ = nullptr;
  int size_ = 0;
  bool isWide_ = true;
};

// A list that prepare needs: an attribute in older opsets, and an input from `sinceOpset` on.
class ListArgument {
 public:
  ListArgument(Setup& setup, std::string_view attribute, int input, int sinceOpset);

  bool isGiven() const { return isGiven_; }
  // Empty if it is not given.
  Integers read(const Call& call) const;
  std::vector<Expr> read(const Inference& call) const;

 private:
  std::vector<int64_t> attribute_;
  int input_;
  bool isGiven_;
};

// The axes in the list's order and not negative, or every axis if it is empty. Fails on a repeated one.
Shape distinctAxes(Integers list, int rank);

// Steps through the positions of a shape in ONNX's order, and tracks an offset by any strides.
class Cursor {
 public:
  Cursor(const Shape& shape, const Strides& strides);

  size_t offset() const { return offset_; }
  int index(int axis) const { return index_[axis]; }
  void advance();

 private:
  int rank_;
  size_t offset_ = 0;
  int index_[limits::kRank];
  int dims_[limits::kRank];
  size_t strides_[limits::kRank];
};

// A contiguous tensor, split at one axis: `outer` is the product of the dimensions before it, `size` its own,
// and `sliceBytes` the size of all that comes after it.
struct AxisLayout {
  AxisLayout(const Tensor& tensor, int axis);

  size_t outer;
  size_t size;
  size_t sliceBytes;
};

// copyBytes, without a call for the commonest sizes of one element.
[[gnu::always_inline]] inline void copySlice(const std::byte* from, std::byte* to, size_t bytes) {
  if (bytes == 8) return static_cast<void>(__builtin_memcpy(to, from, 8));
  if (bytes != 4) return kernels::copyBytes(from, to, bytes);
  __builtin_memcpy(to, from, 4);
}

// `size` slices of `tensor` from `first` on, which must be in range.
Tensor narrowed(const Tensor& tensor, int axis, int64_t first, int64_t size);

// The type that an attribute such as `dtype` names, which must be one of `allowed`.
DataType typeAttribute(const Setup& setup, std::string_view name, DataType fallback, TypeSet allowed);

}  // namespace plateau
