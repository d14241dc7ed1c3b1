#pragma once

#include <cstdint>
#include <vector>

#include "passes/framework/rewriter.h"

// Exporters compute a Reshape's or an Expand's sizes in the graph, from the shapes of other tensors. This
// reads that arithmetic back, so that a pass can see which sizes are equal without knowing what they are.
namespace plateau {

// `factor` times an unknown number, or just `factor` if there is no source.
struct Size {
  // The unknown number is the source's only element, not one of its dimensions.
  static constexpr int kElement = -1;

  int64_t factor = 1;
  Value* source = nullptr;
  int axis = kElement;

  bool isConstant() const { return source == nullptr; }
  bool isDimension() const { return source != nullptr && axis != kElement; }
  Size times(int64_t multiplier) const { return {factor * multiplier, source, axis}; }
  bool operator==(const Size& other) const = default;
};

using SizeList = std::vector<Size>;

// The elements of an int64 scalar or vector. Empty if they cannot be followed.
SizeList sizesIn(const Rewriter& rewriter, Value* list);
// The dimensions of a tensor, as sizesIn gives them for its Shape. Empty if its rank is unknown.
SizeList dimensionsOf(const Rewriter& rewriter, Value* tensor);
// The rank, or where that is unknown a rank that the tensor has at least.
int leastRank(const Rewriter& rewriter, const Value* tensor);
// A vector that holds the size.
Value* emitSize(Rewriter& rewriter, const Size& size);

}  // namespace plateau
