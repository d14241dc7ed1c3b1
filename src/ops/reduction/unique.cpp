// Equal slices are found with a hash table, so only the distinct ones are sorted.
#include <algorithm>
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
    table_ = call.scratch<uint32_t>(2 * slices);
  }

  void compute(Compute& call) override {
    const Tensor data = Tensor::contiguous(call.input(0).type, shape_, call.input(0).data);
    AxisLayout layout(data, axis_);
    if (data.count() == 0) layout.outer = 0;
    const size_t slices = layout.size;
    uint32_t* order = call.scratch(lists_);
    uint32_t* firstEqual = order + slices;
    uint32_t* place = firstEqual + slices;

    constexpr uint32_t kFree = UINT32_MAX;
    uint32_t* table = call.scratch(table_);
    std::fill_n(table, 2 * slices, kFree);
    uint32_t distinct = 0;
    for (uint32_t slice = 0; slice < slices; ++slice) {
      auto slot = static_cast<size_t>(uint64_t{hash(data, layout, slice)} * (2 * slices) >> 32);
      while (table[slot] != kFree && compare(data, layout, table[slot], slice) != 0)
        slot = (slot + 1) % (2 * slices);
      if (table[slot] == kFree) order[distinct++] = table[slot] = slice;
      firstEqual[slice] = table[slot];
    }
    if (isSorted_) {
      const auto precedes = [&](uint32_t a, uint32_t b) { return compare(data, layout, a, b) < 0; };
      std::make_heap(order, order + distinct, precedes);
      std::sort_heap(order, order + distinct, precedes);
    }
    for (uint32_t i = 0; i < distinct; ++i) place[order[i]] = i;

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

  static uint32_t hash(const Tensor& data, const AxisLayout& layout, size_t slice) {
    constexpr uint64_t kOddMixer = 0x9E3779B97F4A7C15;
    const size_t inner = layout.sliceBytes / elementSize(data.type);
    uint64_t mixed = 0;
    for (size_t run = 0; run < layout.outer; ++run) {
      for (size_t i = 0; i < inner; ++i) {
        mixed = (mixed ^ sortKeyAt(data, (run * layout.size + slice) * inner + i)) * kOddMixer;
        mixed ^= mixed >> 32;
      }
    }
    return static_cast<uint32_t>(mixed * kOddMixer >> 32);
  }

  // Orders two slices by their first elements that differ. Negative if `a` comes first.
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
  Scratch<uint32_t> table_;
};

constexpr OperatorEntry kOperators[] = {{"Unique", create<Unique>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
