#include "ops/movement/padding_operator.h"

#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The slice of an interior of `size` that a position outside it repeats.
int64_t repeatedSlice(Border border, int64_t position, int64_t size) {
  if (border == Border::Edge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = border == Border::Wrap ? size : 2 * size - 2;
  int64_t phase = position % period;
  if (phase < 0) phase += period;
  return phase < size ? phase : period - phase;
}

}  // namespace

void PaddingOperator::compute(Compute& call) {
  const Tensor& out = call.output(0);
  if (border_ == Border::Wrap && repeatWhole(call.input(0), out)) return;
  const std::byte* value = constant(call);
  const Tensor dense = Tensor::contiguous(out.type, out.shape.permuted(order_), out.data);
  // Around short rows, one fill of everything is quicker than two small ones for each.
  const bool fillsAll = inside_.count() == 0 || (border_ == Border::Constant && paddedRowBytes(dense) <= 256);
  if (fillsAll) kernels::fill(out.data, out.count(), value, elementSize(out.type));
  if (inside_.count() == 0) return;
  Tensor from = call.input(0);
  Tensor to = out;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (before_[axis] < 0) from = narrowed(from, axis, -before_[axis], inside_[axis]);
    if (before_[axis] > 0) to = narrowed(to, axis, before_[axis], inside_[axis]);
  }
  from.shape = to.shape = inside_;
  kernels::copy(from, to);
  if (fillsAll) return;

  // Borders are filled from the innermost axis outwards, so a slice already has its own borders when an outer
  // axis copies it.
  for (int depth = out.rank() - 1; depth >= 0; --depth) {
    const int axis = static_cast<int>(order_[depth]);
    const int64_t first = std::max<int64_t>(before_[axis], 0);
    const int64_t size = inside_[axis];
    if (size == out.shape[axis]) continue;
    const AxisLayout layout(dense, depth);
    if (layout.sliceBytes < 16 && layout.outer >= 32 && out.shape[axis] - size <= 16) {
      fillColumns(dense, depth, first, size, value);
      continue;
    }
    const Band bands[] = {{-first, 0}, {size, out.shape[axis] - first}};
    for (size_t run = 0; run < layout.outer; ++run) {
      std::byte* interior = out.data + (run * layout.size + first) * layout.sliceBytes;
      for (const Band band : bands) {
        fillBand(interior, size, static_cast<int64_t>(layout.sliceBytes), band, value, elementSize(out.type));
      }
    }
  }
}

void PaddingOperator::preparePadding(Prepare& call, const Shape& before, const Shape& shape) {
  const Tensor& data = call.input(0);
  const bool isEmpty = shape.count() == 0;
  before_ = before;
  inside_ = shape;
  int64_t offset = 0;
  for (int axis = 0; axis < data.rank(); ++axis) {
    const int64_t end = std::min(shape[axis], before[axis] + data.shape[axis]);
    inside_[axis] = std::max<int64_t>(end - std::max<int64_t>(before[axis], 0), 0);
    if (inside_[axis] > 0 && before[axis] < 0) offset -= before[axis] * data.strides[axis];
  }
  if (inside_ == shape) return call.view(0, 0, shape, data.strides, offset);
  require(border_ == Border::Constant || isEmpty || inside_.count() > 0, "it has no elements to repeat");
  order_ = data.memoryOrder();
  call.output(0, shape, order_);
}

const std::byte* PaddingOperator::constant(const Compute& /*call*/) const {
  return reinterpret_cast<const std::byte*>(&value_);
}

bool PaddingOperator::repeatWhole(const Tensor& data, const Tensor& out) const {
  // Short rows are repeated faster by doubling.
  constexpr int kLeastRow = 32;
  Tensor from{data.type, {}, {}, data.data};
  for (const int64_t index : order_) {
    const auto axis = static_cast<int>(index);
    const int64_t size = data.shape[axis];
    if (before_[axis] != 0 || out.shape[axis] % size != 0 || from.rank() + 2 > limits::kRank) return false;
    from.shape.append({out.shape[axis] / size, size});
    from.strides.append({0, data.strides[axis]});
  }
  if (from.shape.back() < kLeastRow) return false;
  kernels::copy(from, Tensor::contiguous(out.type, from.shape, out.data));
  return true;
}

size_t PaddingOperator::paddedRowBytes(const Tensor& dense) const {
  int depth = dense.rank() - 1;
  while (dense.shape[depth] == inside_[static_cast<int>(order_[depth])]) --depth;
  const AxisLayout layout(dense, depth);
  return layout.size * layout.sliceBytes;
}

void PaddingOperator::fillColumns(const Tensor& dense, int axis, int64_t first, int64_t size,
                                  const std::byte* value) const {
  for (int64_t position = 0; position < dense.shape[axis]; ++position) {
    if (position == first) position += size;
    if (position == dense.shape[axis]) return;
    const Tensor to = narrowed(dense, axis, position, 1);
    kernels::copy(
        border_ == Border::Constant
            ? Tensor{to.type, to.shape, Strides::filled(to.rank(), 0), const_cast<std::byte*>(value)}
            : narrowed(dense, axis, first + repeatedSlice(border_, position - first, size), 1),
        to);
  }
}

void PaddingOperator::fillBand(std::byte* interior, int64_t size, int64_t sliceBytes, Band band,
                               const std::byte* value, int valueBytes) const {
  if (border_ == Border::Constant) {
    const auto bytes = static_cast<size_t>((band.end - band.begin) * sliceBytes);
    return kernels::fill(interior + band.begin * sliceBytes, bytes / valueBytes, value, valueBytes);
  }
  for (int64_t position = band.begin; position < band.end;) {
    const int64_t source = repeatedSlice(border_, position, size);
    // Everything before `position` is already written, so a periodic border can copy twice as much each time.
    const bool isPeriodic = border_ == Border::Wrap || size == 1;
    const int64_t slices = isPeriodic ? std::min(std::max(size, position) - source, band.end - position) : 1;
    copySlice(interior + source * sliceBytes, interior + position * sliceBytes, slices * sliceBytes);
    position += slices;
  }
}

}  // namespace plateau
