#pragma once

#include "ops/movement/indexing.h"

// The two ways in which ONNX addresses a tensor by a tensor of indices. Gathers and scatters share them.
namespace plateau {

// For GatherElements and ScatterElements. Returns the axis.
int checkElementIndices(const Shape& data, const Shape& indices, int64_t axis);
// For GatherND and ScatterND: the shape of all the slices that the indices name.
Shape shapeOfSlices(const Shape& data, const Shape& indices, int64_t batchAxes);

// Copies the slices of contiguous `data` that the indices name on one axis, or fails.
void gatherAlong(const Tensor& data, int axis, const Tensor& indices, std::byte* to);

// The offsets in `data` of the runs of elements that checked indices name, in order.
class Positions {
 public:
  static constexpr int kBatch = 256;

  static Positions ofElements(const Tensor& data, const Tensor& indices, int axis);
  // `data` is contiguous.
  static Positions ofSlices(const Tensor& data, const Tensor& indices, int batchAxes);

  size_t runLength() const { return runLength_; }
  // Gives the next few and returns how many, 0 at the end. Fails on an index that is out of range.
  int next(uint32_t (&offsets)[kBatch]);

 private:
  // Each position of `grid` has one index for each of `depth` axes of the data from `firstAxis` on.
  Positions(const Tensor& data, const Tensor& indices, const Shape& grid, const Strides& gridStrides,
            int firstAxis, int depth);

  const Tensor& data_;
  const Tensor& indices_;
  // The grid, as rows along its last axis.
  Cursor rows_;
  size_t columns_;
  size_t columnStride_;
  size_t count_;
  size_t done_ = 0;
  size_t runLength_ = 1;
  int firstAxis_;
  int depth_;
};

}  // namespace plateau
