#include "kernels/elementwise/elementwise.h"

#include <algorithm>

#include "kernels/threads/tasks.h"

namespace plateau::kernels {
namespace {

// Every value's block together stays in the first-level cache.
constexpr int kBlockBytes = 2048;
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

using Block = std::byte[kBlockBytes + 64];

[[gnu::always_inline]] inline void runBlock(std::span<const ElementStep> steps, const void** values,
                                            Block* blocks, int inputCount, void* out, int count) {
  int next = inputCount;
  for (const ElementStep& step : steps) {
    void* result = &step == &steps.back() ? out : blocks[next];
    step.loop(values[step.a], values[step.b], values[step.c], result, count, step);
    values[next++] = result;
  }
}

// The output in memory order, cut into blocks: parts of a long row, or several short rows.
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
    chooseBlocks(inputs[0]->type == DataType::Float32 && output.type == DataType::Float32 ? 4 : 8);
  }

  void run() const {
    const int blocksPerTask = kTaskElements / (rows_ * columns_);
    if (blockCount_ <= 2 * blocksPerTask || threadCount() == 1) return runBlocks(0, blockCount_);
    parallelFor((blockCount_ - 1) / blocksPerTask + 1, [&](int task, int /*thread*/) {
      const int first = task * blocksPerTask;
      runBlocks(first, std::min(blocksPerTask, blockCount_ - first));
    });
  }

 private:
  // Innermost first. An axis that continues the last one in every input merges with it.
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

  void chooseBlocks(int widestBytes) {
    const int blockElements = kBlockBytes / widestBytes;
    columns_ = std::min(axes_[0].size, blockElements);
    rows_ = std::min(axes_[1].size, blockElements / columns_);
    for (int input = 0; input < inputCount_; ++input) {
      const size_t size = inputBytes_[input];
      const bool isDense =
          axes_[0].strides[input] == size && (rows_ == 1 || axes_[1].strides[input] == size * columns_);
      if (!isDense) gathered_ |= 1U << input;
    }
    if (gathered_ == 0 && rows_ == 1 && steps_.size() == 1) columns_ = std::min(axes_[0].size, kTaskElements);
    for (int axis = 0; axis < rank_; ++axis) blockCount_ *= blocksAlong(axis);
  }

  int blockExtent(int axis) const { return axis == 0 ? columns_ : axis == 1 ? rows_ : 1; }
  int blocksAlong(int axis) const { return (axes_[axis].size - 1) / blockExtent(axis) + 1; }

  [[gnu::noinline]] void runBlocks(int first, int count) const {
    int position[limits::kRank];
    size_t written = 0;
    size_t innerElements = 1;
    PLATEAU_PLAIN_LOOP
    for (int axis = 0; axis < rank_; innerElements *= axes_[axis++].size) {
      position[axis] = first % blocksAlong(axis) * blockExtent(axis);
      first /= blocksAlong(axis);
      written += position[axis] * innerElements;
    }

    alignas(16) Block blocks[kMostValues];
    const void* values[kMostValues] = {};
    // A scalar or a row of biases is laid out once, and serves every block until its source moves.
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
        values[input] = blocks[input];
        if (heldSource[input] == source && heldCount[input] >= rows * columns) continue;
        heldSource[input] = source;
        heldCount[input] = rows * columns;
        gather(inputBytes_[input], source, blocks[input],
               {rows, columns, axes_[1].strides[input], axes_[0].strides[input]});
      }
      runBlock(steps_, values, blocks, inputCount_, out_ + written * outputBytes_, rows * columns);
      written += rows * columns;
      PLATEAU_PLAIN_LOOP
      for (int axis = 0; axis < rank_; position[axis++] = 0) {
        if (axes_[axis].size - position[axis] <= blockExtent(axis)) continue;
        position[axis] += blockExtent(axis);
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
  int blockCount_ = 1;
  // A bit for each input that has to be copied into a block of its own.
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

// Arithmetic on shapes is most of a small model's steps, and needs no walk.
[[gnu::noinline]] bool runAsOneBlock(std::span<const ElementStep> steps,
                                     std::span<const Tensor* const> inputs, const Tensor& output) {
  const int count = contiguousCount(output);
  if (count == 0 || count > kBlockBytes / 8) return false;
  alignas(16) Block blocks[kMostValues];
  const void* values[kMostValues];
  values[1] = values[2] = nullptr;
  int next = 0;
  for (const Tensor* input : inputs) {
    const int own = contiguousCount(*input);
    if (own != count && own != 1) return false;
    if (own != count) gather(elementSize(input->type), input->data, blocks[next], {1, count, 0, 0});
    values[next] = own == count ? input->data : blocks[next];
    ++next;
  }
  runBlock(steps, values, blocks, next, output.data, count);
  return true;
}

}  // namespace

void runSteps(std::span<const ElementStep> steps, std::span<const Tensor* const> inputs,
              const Tensor& output) {
  if (!runAsOneBlock(steps, inputs, output)) Walk(steps, inputs, output).run();
}

}  // namespace plateau::kernels
