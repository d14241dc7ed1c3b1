#include "ops/movement/positions.h"

#include <algorithm>
#include <utility>

#include "kernels/movement/indexed.h"

namespace plateau {
namespace {

constexpr size_t kGatherBatch = 1024;

// kernels::addIndices for the indices from `first` on, or fails.
void addChecked(const Tensor& indices, size_t first, int step, int64_t dim, int64_t stride, int count,
                uint32_t* offsets) {
  const kernels::AxisIndices along{indices.data + first * elementSize(indices.type),
                                   indices.type == DataType::Int64, step, static_cast<int>(dim),
                                   static_cast<uint32_t>(stride)};
  if (kernels::addIndices(along, count, offsets)) return;
  // This fails at the index that is out of range, and names it.
  for (int i = 0; i < count; ++i) Integers(indices).position(first + i * step, dim);
}

}  // namespace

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

void gatherAlong(const Tensor& data, int axis, const Tensor& indices, std::byte* to) {
  const AxisLayout layout(data, axis);
  const int size = elementSize(data.type);
  const auto total = static_cast<size_t>(indices.count());
  const size_t bytes = layout.sliceBytes;
  uint32_t offsets[kGatherBatch];
  // The indices are checked once, and serve every run.
  for (size_t first = 0; first < total; first += kGatherBatch) {
    const auto count = static_cast<int>(std::min(kGatherBatch, total - first));
    kernels::spaceOffsets(0, 0, count, offsets);
    addChecked(indices, first, 1, layout.size, bytes / size, count, offsets);
    for (size_t run = 0; run < layout.outer; ++run)
      kernels::gatherRuns(data.data + run * layout.size * bytes, size, offsets, count, bytes,
                          to + (run * total + first) * bytes);
  }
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
  // Rows of one index would each cost a step of the cursor.
  int rank = indices.rank();
  while (rank > 1 && indices.shape[rank - 1] == 1) --rank;
  return {data, indices, indices.shape.slice(0, rank), strides.slice(0, rank), axis, 1};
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
  const auto count = static_cast<int>(std::min<size_t>(kBatch, count_ - done_));
  for (size_t filled = 0, column = done_ % columns_; std::cmp_less(filled, count); column = 0) {
    const size_t length = std::min(count - filled, columns_ - column);
    kernels::spaceOffsets(rows_.offset() + column * columnStride_, columnStride_, static_cast<int>(length),
                          offsets + filled);
    filled += length;
    if (column + length == columns_) rows_.advance();
  }
  for (int part = 0; part < depth_; ++part) {
    addChecked(indices_, done_ * depth_ + part, depth_, data_.shape[firstAxis_ + part],
               data_.strides[firstAxis_ + part], count, offsets);
  }
  done_ += count;
  return count;
}

}  // namespace plateau
