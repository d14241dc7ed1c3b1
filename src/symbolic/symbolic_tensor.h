#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/tensor.h"
#include "symbolic/expr.h"
#include "symbolic/layout.h"

namespace plateau {

using Exprs = std::vector<Expr>;

// What holds for one value of a graph in every run out of many.
struct SymbolicTensor {
  // Elements are followed one by one up to this many, which is enough for shapes and pads.
  static constexpr int kMostElements = 32;

  DataType type = DataType::Undefined;
  Exprs dims;
  Layout layout;
  // It takes all of its buffer, which is what lets an operator overwrite it.
  bool fillsBuffer = false;
  // Each element in ONNX's order, or none if there are many or nothing is known of them.
  Exprs elements;
  // Without `elements`: bounds that hold for all of them.
  std::optional<Expr> elementBounds;

  // With its elements, if it has data and they are few.
  static SymbolicTensor of(const Tensor& tensor);
  // Contiguous, and with unknown elements.
  static SymbolicTensor withDims(DataType type, Exprs dims);

  int rank() const { return static_cast<int>(dims.size()); }
  bool hasConstantDims() const;
  // Whether it is contiguous and each of its elements is the same in every run.
  bool isKnown() const;
  // Whether its shape or its strides may differ from run to run.
  bool mayVary() const { return !hasConstantDims() || !layout.isExact(); }
  // The most of each dimension, which no single run need reach on all axes at once.
  Shape largestShape() const;
  // Whether its dimensions are constant and it has few enough elements to list them.
  bool isSmall() const;
  // The elements of a small tensor, as unknowns where they are not known.
  Exprs listElements() const;
  // A number that stands for any one of the elements.
  Expr anyElement() const;
  Expr::Sources sources() const;

  void forgetElements() {
    elements.clear();
    elementBounds.reset();
  }
  // Widens this so that it also holds where the value is `other`, which has the same type and rank.
  void include(const SymbolicTensor& other);
};

Expr product(std::span<const Expr> factors);
// Any number of that type.
Expr anyOf(DataType type);
// The dimension that two broadcast to, in the runs in which they do.
Expr broadcastDim(const Expr& a, const Expr& b);
Exprs broadcastDims(const Exprs& a, const Exprs& b);
// The dimension that two must both be, in the runs in which they are equal.
Expr commonDim(const Expr& a, const Expr& b);
// The offset, in a tensor with these strides, of the element that is number `index` in ONNX's order.
int64_t offsetOfElement(const Shape& shape, const Strides& strides, int64_t index);

}  // namespace plateau
