#include "ops/movement/positions.h"

#include <algorithm>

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

int Positions::next(size_t (&offsets)[kBatch]) {
  if (done_ == count_) return 0;
  const size_t column = done_ % columns_;
  const size_t count = std::min<size_t>(kBatch, columns_ - column);
  for (size_t i = 0; i < count; ++i) offsets[i] = rows_.offset() + (column + i) * columnStride_;
  const Integers indices = indices_;
  const size_t depth = depth_;
  for (int part = 0; part < depth_; ++part) {
    const int64_t dim = data_.shape[firstAxis_ + part];
    const auto stride = static_cast<size_t>(data_.strides[firstAxis_ + part]);
    const size_t first = done_ * depth + part;
    for (size_t i = 0; i < count; ++i) offsets[i] += indices.position(first + i * depth, dim) * stride;
  }
  done_ += count;
  if (column + count == columns_) rows_.advance();
  return static_cast<int>(count);
}

}  // namespace plateau
