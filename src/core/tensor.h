#pragma once

#include <cstddef>
#include <cstdint>

#include "core/data_type.h"
#include "core/shape.h"

namespace plateau {

// A view of elements that someone else owns. The shape is always ONNX's: a channels-last image is
// an NCHW shape whose strides say so.
struct Tensor {
  DataType type = DataType::Undefined;
  Shape shape;
  Strides strides;
  // Null where only the shape is known. Aligned to the element and no more, since it may be a view.
  std::byte* data = nullptr;

  static Tensor contiguous(DataType type, const Shape& shape, void* data = nullptr);

  int rank() const { return shape.rank(); }
  int64_t count() const { return shape.count(); }
  uint64_t bytes() const { return byteSize(type, count()); }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  // Whether the strides `other` would reach the same elements as its own. The stride of an axis of size 1
  // does not matter, nor does any stride of an empty tensor.
  bool hasStrides(const Strides& other) const;
  bool isContiguous() const;
  // The axes from outermost to innermost in memory; ONNX's order wherever strides do not decide.
  Shape memoryOrder() const;
  // Strides with which to read this tensor as the shape it broadcasts to, or fails.
  Strides broadcastStrides(const Shape& target) const;

  // The element `offset` elements after `data`, whatever its type. These are slow: use them for scalars,
  // parameters and rare types. As an integer, a real outside int64 saturates, and NaN is 0.
  int64_t integerAt(int64_t offset) const;
  double realAt(int64_t offset) const;
};

}  // namespace plateau
