// It sorts with a heap, which needs no memory of its own and has no slow inputs.
#include <algorithm>
#include <numeric>
#include <optional>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/reduction/sort_key.h"

namespace plateau {
namespace {

class Unique : public Operator {
 public:
  explicit Unique(Setup& setup) : isSorted_(setup.attributes().flag("sorted", true)) {
    setup.arity(1, 1, 1, 4);
    if (isSorted_ && setup.inputType(0) == DataType::String) unsupported("strings cannot be sorted");
    if (setup.attributes().has("axis")) axisAttribute_ = setup.attributes().integer("axis");
    for (const int output : {kFirsts, kInverse, kCounts}) setup.outputType(output, DataType::Int64);
    setup.sizeDependsOnData();
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    shape_ = axisAttribute_ ? data.shape : Shape{data.count()};
    axis_ = normalizeAxis(axisAttribute_.value_or(0), shape_.rank());
    const int64_t slices = shape_[axis_];
    Shape most = shape_;
    if (data.count() == 0) most[axis_] = std::min<int64_t>(slices, 1);
    call.output(0, most);
    call.dependsOnData(0, axis_);
    call.output(kInverse, {slices});
    for (const int output : {kFirsts, kCounts}) {
      call.output(output, {most[axis_]});
      call.dependsOnData(output, 0);
    }
    lists_ = call.scratch<uint32_t>(3 * slices);
  }

  void compute(Compute& call) override {
    const Tensor data = Tensor::contiguous(call.input(0).type, shape_, call.input(0).data);
    AxisLayout layout(data, axis_);
    if (data.count() == 0) layout.outer = 0;
    const size_t slices = layout.size;
    uint32_t* order = call.scratch(lists_);
    uint32_t* firstEqual = order + slices;
    uint32_t* place = firstEqual + slices;

    std::iota(order, order + slices, 0);
    const auto precedes = [&](uint32_t a, uint32_t b) {
      const int sign = compare(data, layout, a, b);
      return sign != 0 ? sign < 0 : a < b;
    };
    std::make_heap(order, order + slices, precedes);
    std::sort_heap(order, order + slices, precedes);
    for (size_t i = 0; i < slices; ++i) {
      const bool repeats = i > 0 && compare(data, layout, order[i - 1], order[i]) == 0;
      firstEqual[order[i]] = repeats ? firstEqual[order[i - 1]] : order[i];
    }
    uint32_t distinct = 0;
    for (size_t i = 0; i < slices; ++i) {
      const uint32_t slice = isSorted_ ? order[i] : i;
      if (firstEqual[slice] != slice) continue;
      place[slice] = distinct;
      order[distinct++] = slice;
    }

    const size_t bytes = layout.sliceBytes;
    for (size_t i = 0; i < layout.outer * distinct; ++i) {
      kernels::copyBytes(data.data + (i / distinct * slices + order[i % distinct]) * bytes,
                         call.output(0).data + i * bytes, bytes);
    }
    if (auto* firsts = call.out<int64_t>(kFirsts)) std::copy_n(order, distinct, firsts);
    auto* inverse = call.out<int64_t>(kInverse);
    auto* counts = call.out<int64_t>(kCounts);
    if (counts != nullptr) std::fill_n(counts, distinct, 0);
    for (size_t i = 0; i < slices; ++i) {
      if (inverse != nullptr) inverse[i] = place[firstEqual[i]];
      if (counts != nullptr) ++counts[place[firstEqual[i]]];
    }
    Shape shape = shape_;
    shape[axis_] = distinct;
    call.shrink(0, shape);
    for (const int output : {kFirsts, kCounts}) call.shrink(output, {distinct});
  }

 private:
  static constexpr int kFirsts = 1;
  static constexpr int kInverse = 2;
  static constexpr int kCounts = 3;

  // Two slices, as words in a dictionary.
  static int compare(const Tensor& data, const AxisLayout& layout, size_t a, size_t b) {
    const size_t inner = layout.sliceBytes / elementSize(data.type);
    for (size_t run = 0; run < layout.outer; ++run) {
      for (size_t i = 0; i < inner; ++i) {
        const uint64_t left = sortKeyAt(data, (run * layout.size + a) * inner + i);
        const uint64_t right = sortKeyAt(data, (run * layout.size + b) * inner + i);
        if (left != right) return left < right ? -1 : 1;
      }
    }
    return 0;
  }

  bool isSorted_;
  std::optional<int64_t> axisAttribute_;
  Shape shape_;
  int axis_ = 0;
  Scratch<uint32_t> lists_;
};

constexpr OperatorEntry kOperators[] = {{"Unique", create<Unique>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
