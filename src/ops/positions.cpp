#include "ops/positions.h"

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
      cursor_(grid, gridStrides),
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
  int count = 0;
  for (; count < kBatch && done_ < count_; ++done_, cursor_.advance()) {
    size_t offset = cursor_.offset();
    for (int i = 0; i < depth_; ++i) {
      const int axis = firstAxis_ + i;
      offset +=
          indices_.position(done_ * depth_ + i, data_.shape[axis]) * static_cast<size_t>(data_.strides[axis]);
    }
    offsets[count++] = offset;
  }
  return count;
}

}  // namespace plateau
