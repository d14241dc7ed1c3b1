// GroupedMatMul, the product of a mixture of experts: each row meets the weight matrices that it selects.
// The rows that select one group are gathered, so that its matrix is read once for many of them.
// plateau.ExpertMatMul is the same with float32 rows, and weights that may be narrower: see ExpertWeights.
#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/products/gemm_batch.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"
#include "ops/products/expert_weights.h"

namespace plateau {
namespace {

class GroupedMatMul : public Operator {
 public:
  explicit GroupedMatMul(Setup& setup) : isTransposed_(setup.attributes().flag("transB")) {
    if (setup.op() != "GroupedMatMul" &&
        (setup.inputType(kWeights) != DataType::Float32 || setup.attributes().has("bits"))) {
      narrow_.emplace(setup);
      return;
    }
    setup.arity(3, 4);
    setup.requireTypes({kInput}, kFloatTypes);
    setup.requireTypes({kIndices}, kIndexTypes);
    setup.computeIn({kInput, kWeights, kBias}, {DataType::Float32, DataType::Float64});
  }

  void prepare(Prepare& call) override {
    const Shape& input = requireRank(call, kInput, 2, "input");
    const Shape& weights = requireRank(call, kWeights, 3, "weights");
    const Shape& indices = requireRank(call, kIndices, 2, "group_indices");
    const int64_t groups = weights[0];
    depth_ = input[1];
    columns_ = weights[isTransposed_ ? 1 : 2];
    require(narrow_ || weights[isTransposed_ ? 2 : 1] == depth_, "the shapes {} and {} cannot be multiplied",
            input, weights);
    if (narrow_) {
      narrow_->prepare(call, depth_);
      strip_ = call.scratch<float>(kStripColumns * depth_);
    }
    requireShape(call, kIndices, {input[0], indices[1]}, "group_indices");
    requireShape(call, kBias, {groups, columns_}, "bias");
    call.output(0, {input[0], indices[1], columns_});

    const int64_t bytesPerColumn =
        std::min<int64_t>(indices.count(), kMostRows) * elementSize(call.input(kInput).type);
    firstOfGroup_ = call.scratch<int>(groups);
    nextInGroup_ = call.scratch<int>(indices.count());
    rows_ = call.scratch<std::byte>(bytesPerColumn * depth_);
    results_ = call.scratch<std::byte>(bytesPerColumn * columns_);
    work_ = call.scratch<float>(kernels::gemmBatchScratchCount(depth_, columns_));
  }

  void compute(Compute& call) override {
    const auto groups = static_cast<int>(call.input(kWeights).shape[0]);
    int* first = call.scratch(firstOfGroup_);
    int* next = call.scratch(nextInGroup_);
    std::fill_n(first, groups, kNone);
    const Integers indices(call.input(kIndices));
    for (int selection = indices.size() - 1; selection >= 0; --selection) {
      const int64_t group = indices[selection];
      require(group >= 0 && group < groups, "the index {} is out of range for {} groups", group, groups);
      next[selection] = std::exchange(first[group], selection);
    }
    for (int group = 0; group < groups; ++group) {
      for (int selection = first[group]; selection != kNone;) {
        int selections[kMostRows];
        size_t count = 0;
        for (; count < kMostRows && selection != kNone; selection = next[selection])
          selections[count++] = selection;
        multiply(call, group, {selections, count});
      }
    }
  }

 private:
  enum : uint8_t { kInput, kWeights, kIndices, kBias };
  static constexpr int kMostRows = 128;
  static constexpr int kStripColumns = 64;
  static constexpr int kNone = -1;

  // A selection is a position among the indices, and so a row of the output.
  void multiply(const Compute& call, int group, std::span<const int> selections) const {
    const DataType type = call.input(kInput).type;
    const size_t size = elementSize(type);
    const size_t rowBytes = depth_ * size;
    const auto perRow = static_cast<int>(call.input(kIndices).shape[1]);
    const Tensor rows = Tensor::contiguous(type, {std::ssize(selections), depth_}, call.scratch(rows_));
    for (size_t i = 0; i < selections.size(); ++i)
      std::memcpy(rows.data + i * rowBytes, call.input(kInput).data + selections[i] / perRow * rowBytes,
                  rowBytes);

    for (int64_t first = 0, width = 0; first < columns_; first += width) {
      width = narrow_ ? std::min<int64_t>(kStripColumns, columns_ - first) : columns_;
      Tensor matrix{type, {depth_, width}, isTransposed_ ? Strides{1, depth_} : Strides{columns_, 1}};
      matrix.data = narrow_ ? reinterpret_cast<std::byte*>(call.scratch(strip_))
                            : call.input(kWeights).data + group * rowBytes * columns_;
      if (narrow_)
        narrow_->expand(call, group, static_cast<int>(first), static_cast<int>(width), matrix.as<float>());
      const Tensor results =
          Tensor::contiguous(type, {std::ssize(selections), width}, call.scratch(results_));
      multiplyAdd(call, rows, matrix,
                  call.hasInput(kBias) ? call.input(kBias).data + (group * columns_ + first) * size : nullptr,
                  results);
      for (size_t i = 0; i < selections.size(); ++i)
        std::memcpy(call.output(0).data + (selections[i] * columns_ + first) * size,
                    results.data + i * width * size, width * size);
    }
  }

  void multiplyAdd(const Compute& call, const Tensor& rows, const Tensor& matrix, const std::byte* bias,
                   const Tensor& results) const {
    if (rows.type == DataType::Float32)
      return kernels::gemmBatch(rows, matrix, results, {.bias = reinterpret_cast<const float*>(bias)},
                                call.scratch(work_));
    const size_t rowBytes = byteSize(results.type, results.shape[1]);
    std::memset(results.data, 0, results.bytes());
    for (int64_t row = 0; bias != nullptr && row < results.shape[0]; ++row)
      std::memcpy(results.data + row * rowBytes, bias, rowBytes);
    kernels::addProductOfWideType(rows, matrix, results);
  }

  bool isTransposed_;
  std::optional<ExpertWeights> narrow_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  // For each group, a linked list of the selections that name it.
  Scratch<int> firstOfGroup_;
  Scratch<int> nextInGroup_;
  Scratch<std::byte> rows_;
  Scratch<std::byte> results_;
  Scratch<float> strip_;
  Scratch<float> work_;
};

constexpr OperatorEntry kOperators[] = {
    {"GroupedMatMul", create<GroupedMatMul>},
    {"plateau.ExpertMatMul", create<GroupedMatMul>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
