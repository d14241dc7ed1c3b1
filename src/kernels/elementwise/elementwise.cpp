#include "kernels/elementwise/elementwise.h"

#include <algorithm>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// All steps run over one strip of elements before the next strip starts. It is short enough that the strips
// of all inputs and results fit in the first-level cache together.
constexpr int kStripBytes = 2048;
constexpr int kTaskElements = 16384;
constexpr int kMostValues = kMostStepInputs + kMostSteps;

struct Axis {
  int size;
  // In bytes.
  size_t strides[kMostStepInputs];
};

// `rows` by `columns` elements of an input, to be laid end to end.
struct Patch {
  int rows;
  int columns;
  size_t rowStride;
  size_t columnStride;
};

// May write up to 15 bytes past the end.
template <typename T>
void gather(const std::byte* from, std::byte* to, Patch patch) {
  using Vector [[gnu::vector_size(16)]] = T;
  const size_t rowBytes = patch.columns * sizeof(T);
  PLATEAU_PLAIN_LOOP
  for (int row = 0; row < patch.rows; ++row, from += patch.rowStride, to += rowBytes) {
    size_t at = 0;
    if (patch.columnStride == 0) {
      const Vector repeated = Vector{} + simd::load<T>(from);
      PLATEAU_PLAIN_LOOP
      for (; at < rowBytes; at += 16) simd::store(to + at, repeated);
      continue;
    }
    if (patch.columnStride == sizeof(T)) {
      PLATEAU_PLAIN_LOOP
      for (; at + 16 <= rowBytes; at += 16) {
        simd::store(to + at, simd::load(from + at));
        asm volatile("" ::: "memory");  // As a memory.copy, a short row would take longer.
      }
    }
    const std::byte* element = from + at;
    PLATEAU_PLAIN_LOOP
    for (; at < rowBytes; at += sizeof(T), element += patch.columnStride) {
      simd::store(to + at, simd::load<T>(element));
    }
  }
}

[[gnu::noinline]] void gather(int elementBytes, const std::byte* from, std::byte* to, Patch patch) {
  if (elementBytes == 4) return gather<uint32_t>(from, to, patch);
  if (elementBytes == 8) return gather<uint64_t>(from, to, patch);
  if (elementBytes == 1) return gather<uint8_t>(from, to, patch);
  gather<uint16_t>(from, to, patch);
}

using Strip = std::byte[kStripBytes + 64];

[[gnu::always_inline]] inline void runStrip(std::span<const ElementStep> steps, const void** values,
                                            Strip* strips, int inputCount, void* out, int count) {
  int next = inputCount;
  for (const ElementStep& step : steps) {
    void* result = &step == &steps.back() ? out : strips[next];
    step.loop(values[step.a], values[step.b], values[step.c], result, count, step);
    values[next++] = result;
  }
}

// The output in memory order, cut into strips: parts of a long row, or several short rows.
class Walk {
 public:
  Walk(std::span<const ElementStep> steps, std::span<const Tensor* const> inputs, const Tensor& output)
      : steps_(steps),
        inputs_(inputs),
        inputCount_(static_cast<int>(inputs.size())),
        out_(output.data),
        outputBytes_(elementSize(output.type)) {
    for (int input = 0; input < inputCount_; ++input) inputBytes_[input] = elementSize(inputs[input]->type);
    const Shape order = output.memoryOrder();
    for (int i = order.rank() - 1; i >= 0; --i) addAxis(output, static_cast<int>(order[i]));
    for (; rank_ < 2; ++rank_) {
      axes_[rank_].size = 1;
      for (size_t& stride : axes_[rank_].strides) stride = 0;
    }
    chooseStrips(inputs[0]->type == DataType::Float32 && output.type == DataType::Float32 ? 4 : 8);
  }

  void run() const {
    const int stripsPerTask = kTaskElements / (rows_ * columns_);
    if (stripCount_ <= 2 * stripsPerTask || threadCount() == 1) return runStrips(0, stripCount_);
    parallelFor((stripCount_ - 1) / stripsPerTask + 1, [&](int task, int /*thread*/) {
      const int first = task * stripsPerTask;
      runStrips(first, std::min(stripsPerTask, stripCount_ - first));
    });
  }

 private:
  // Axes are added innermost first. Two neighbours become one axis where every input is contiguous across
  // them.
  void addAxis(const Tensor& output, int index) {
    if (output.shape[index] == 1) return;
    Axis& axis = axes_[rank_];
    axis.size = static_cast<int>(output.shape[index]);
    bool merges = rank_ > 0;
    for (int input = 0; input < inputCount_; ++input) {
      const Tensor& tensor = *inputs_[input];
      const int own = index - (output.rank() - tensor.rank());
      const bool repeats = own < 0 || tensor.shape[own] == 1;
      axis.strides[input] = repeats ? 0 : static_cast<size_t>(tensor.strides[own]) * inputBytes_[input];
      merges = merges && axis.strides[input] == axes_[rank_ - 1].strides[input] * axes_[rank_ - 1].size;
    }
    if (merges) {
      axes_[rank_ - 1].size *= axis.size;
    } else {
      ++rank_;
    }
  }

  void chooseStrips(int widestBytes) {
    const int stripElements = kStripBytes / widestBytes;
    columns_ = std::min(axes_[0].size, stripElements);
    rows_ = std::min(axes_[1].size, stripElements / columns_);
    for (int input = 0; input < inputCount_; ++input) {
      const size_t size = inputBytes_[input];
      const bool isDense =
          axes_[0].strides[input] == size && (rows_ == 1 || axes_[1].strides[input] == size * columns_);
      if (!isDense) gathered_ |= 1U << input;
    }
    if (gathered_ == 0 && rows_ == 1 && steps_.size() == 1) columns_ = std::min(axes_[0].size, kTaskElements);
    for (int axis = 0; axis < rank_; ++axis) stripCount_ *= stripsAlong(axis);
  }

  int stripExtent(int axis) const { return axis == 0 ? columns_ : axis == 1 ? rows_ : 1; }
  int stripsAlong(int axis) const { return (axes_[axis].size - 1) / stripExtent(axis) + 1; }

  [[gnu::noinline]] void runStrips(int first, int count) const {
    int position[limits::kRank];
    size_t written = 0;
    size_t innerElements = 1;
    PLATEAU_PLAIN_LOOP
    for (int axis = 0; axis < rank_; innerElements *= axes_[axis++].size) {
      position[axis] = first % stripsAlong(axis) * stripExtent(axis);
      first /= stripsAlong(axis);
      written += position[axis] * innerElements;
    }

    alignas(16) Strip strips[kMostValues];
    const void* values[kMostValues] = {};
    // A broadcast input, such as a scalar or a row of biases, is expanded into its strip once. That is reused
    // for as long as it would be read from the same address.
    const std::byte* heldSource[kMostStepInputs] = {};
    int heldCount[kMostStepInputs] = {};
    for (; count > 0; --count) {
      const int columns = std::min(columns_, axes_[0].size - position[0]);
      const int rows = std::min(rows_, axes_[1].size - position[1]);
      for (int input = 0; input < inputCount_; ++input) {
        const std::byte* source = inputs_[input]->data;
        PLATEAU_PLAIN_LOOP
        for (int axis = 0; axis < rank_; ++axis) source += position[axis] * axes_[axis].strides[input];
        values[input] = source;
        if (((gathered_ >> input) & 1U) == 0) continue;
        values[input] = strips[input];
        if (heldSource[input] == source && heldCount[input] >= rows * columns) continue;
        heldSource[input] = source;
        heldCount[input] = rows * columns;
        gather(inputBytes_[input], source, strips[input],
               {rows, columns, axes_[1].strides[input], axes_[0].strides[input]});
      }
      runStrip(steps_, values, strips, inputCount_, out_ + written * outputBytes_, rows * columns);
      written += rows * columns;
      PLATEAU_PLAIN_LOOP
      for (int axis = 0; axis < rank_; position[axis++] = 0) {
        if (axes_[axis].size - position[axis] <= stripExtent(axis)) continue;
        position[axis] += stripExtent(axis);
        break;
      }
    }
  }

  std::span<const ElementStep> steps_;
  std::span<const Tensor* const> inputs_;
  int inputCount_;
  int inputBytes_[kMostStepInputs];
  std::byte* out_;
  int outputBytes_;
  Axis axes_[limits::kRank];
  int rank_ = 0;
  int columns_ = 1;
  int rows_ = 1;
  int stripCount_ = 1;
  // A bit for each input that has to be copied into a strip of its own.
  uint32_t gathered_ = 0;
};

// The number of elements if they are contiguous, and otherwise 0.
[[gnu::always_inline]] inline int contiguousCount(const Tensor& tensor) {
  int64_t count = 1;
  PLATEAU_PLAIN_LOOP
  for (int axis = tensor.rank() - 1; axis >= 0; count *= tensor.shape[axis--]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != count) return 0;
  }
  return static_cast<int>(count);
}

// A shortcut for tiny tensors, which skips setting up a Walk. Most steps of a small model are such arithmetic
// on shapes.
[[gnu::noinline]] bool runAsOneStrip(std::span<const ElementStep> steps,
                                     std::span<const Tensor* const> inputs, const Tensor& output) {
  const int count = contiguousCount(output);
  if (count == 0 || count > kStripBytes / 8) return false;
  alignas(16) Strip strips[kMostValues];
  const void* values[kMostValues];
  values[1] = values[2] = nullptr;
  int next = 0;
  for (const Tensor* input : inputs) {
    const int own = contiguousCount(*input);
    if (own != count && own != 1) return false;
    if (own != count) gather(elementSize(input->type), input->data, strips[next], {1, count, 0, 0});
    values[next] = own == count ? input->data : strips[next];
    ++next;
  }
  runStrip(steps, values, strips, next, output.data, count);
  return true;
}

}  // namespace

void runSteps(std::span<const ElementStep> steps, std::span<const Tensor* const> inputs,
              const Tensor& output) {
  if (!runAsOneStrip(steps, inputs, output)) Walk(steps, inputs, output).run();
}

}  // namespace plateau::kernels
