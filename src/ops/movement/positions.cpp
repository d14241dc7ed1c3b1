#include "ops/movement/positions.h"

#include <algorithm>

#include "kernels/movement/indexed.h"

namespace plateau {

int checkElementIndices(const Shape& data, const Shape& indices, int64_t axis) {
  const int indexed = normalizeAxis(axis, data.rank());
  bool fits = indices.rank() == data.rank();
  for (int i = 0; fits && i < data.rank(); ++i) fits = i == indexed || indices[i] <= data[i];
  require(fits, "indices of shape {} do not fit the shape {}", indices, data);
  return indexed;
}

Shape shapeOfSlices(const Shape& data, const Shape& indices, int64_t batchAxes) {
  const int batch = static_cast<int>(batchAxes);
  require(batchAxes >= 0 && batchAxes < indices.rank() && indices.back() <= data.rank() - batchAxes &&
              indices.slice(0, batch) == data.slice(0, batch),
          "indices of shape {} do not fit the shape {}", indices, data);
  Shape shape = indices.slice(0, indices.rank() - 1);
  shape.append(data.slice(batch + static_cast<int>(indices.back()), data.rank()));
  return shape;
}

Positions::Positions(const Tensor& data, const Tensor& indices, const Shape& grid, const Strides& gridStrides,
                     int firstAxis, int depth)
    : data_(data),
      indices_(indices),
      rows_(grid.slice(0, grid.rank() - 1), gridStrides),
      columns_(grid.empty() ? 1 : grid.back()),
      columnStride_(grid.empty() ? 0 : gridStrides.back()),
      count_(grid.count()),
      firstAxis_(firstAxis),
      depth_(depth) {}

Positions Positions::ofElements(const Tensor& data, const Tensor& indices, int axis) {
  Strides strides = data.strides;
  strides[axis] = 0;
  return {data, indices, indices.shape, strides, axis, 1};
}

Positions Positions::ofSlices(const Tensor& data, const Tensor& indices, int batchAxes) {
  const Shape grid = indices.shape.slice(0, indices.rank() - 1);
  const int depth = static_cast<int>(indices.shape.back());
  Strides strides = Strides::filled(grid.rank(), 0);
  for (int axis = 0; axis < batchAxes; ++axis) strides[axis] = data.strides[axis];
  Positions positions(data, indices, grid, strides, batchAxes, depth);
  positions.runLength_ = data.shape.count(batchAxes + depth, data.rank());
  return positions;
}

int Positions::next(uint32_t (&offsets)[kBatch]) {
  if (done_ == count_) return 0;
  const size_t column = done_ % columns_;
  const auto count = static_cast<int>(std::min<size_t>(kBatch, columns_ - column));
  kernels::spaceOffsets(rows_.offset() + column * columnStride_, columnStride_, count, offsets);
  for (int part = 0; part < depth_; ++part) {
    const size_t first = done_ * depth_ + part;
    const kernels::AxisIndices along{indices_.data + first * elementSize(indices_.type),
                                     indices_.type == DataType::Int64, depth_,
                                     static_cast<int>(data_.shape[firstAxis_ + part]),
                                     static_cast<uint32_t>(data_.strides[firstAxis_ + part])};
    if (kernels::addIndices(along, count, offsets)) continue;
    // This fails at the index that is out of range, and names it.
    for (int i = 0; i < count; ++i) Integers(indices_).position(first + i * depth_, along.dim);
  }
  done_ += count;
  if (column + count == columns_) rows_.advance();
  return count;
}

}  // namespace plateau
