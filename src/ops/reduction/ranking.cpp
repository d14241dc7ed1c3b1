// Operators that sort. They use heaps, which need no memory of their own and have no slow inputs.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// Keys ascend as numbers do. Both zeros have one key, and NaN has the largest.
uint64_t keyOfReal(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

[[gnu::always_inline]] inline uint64_t keyAt(const Tensor& tensor, size_t offset) {
  if (tensor.type == DataType::Float32) return keyOfReal(tensor.as<float>()[offset]);
  if (kFloatTypes.contains(tensor.type)) return keyOfReal(tensor.realAt(offset));
  return static_cast<uint64_t>(tensor.integerAt(offset)) ^ (tensor.type == DataType::UInt64 ? 0 : kSignBit);
}

struct Ranked {
  uint64_t key;
  size_t index;

  // The better one first: the larger key, then the earlier.
  bool operator<(const Ranked& other) const {
    return key != other.key ? key > other.key : index < other.index;
  }
};

class TopK : public Operator {
 public:
  explicit TopK(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis", -1)),
        flip_(setup.attributes().flag("largest", true) ? 0 : UINT64_MAX),
        kAttribute_(setup.opset() < 10 ? setup.attributes().integer("k") : 0) {
    const int inputs = setup.opset() < 10 ? 1 : 2;
    setup.arity(inputs, inputs, 1, 2);
    setup.requireTypes({0}, kNumberTypes);
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({1});
    setup.outputType(1, DataType::Int64);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, shape.rank());
    const int64_t k = call.hasInput(1) ? call.integer(1) : kAttribute_;
    require(k >= 0 && k <= shape[axis_], "k is {} for an axis of size {}", k, shape[axis_]);
    shape[axis_] = k;
    call.output(0, shape);
    call.output(1, shape);
    best_ = call.scratch<Ranked>(k);
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(0);
    const AxisLayout layout(data, axis_);
    const size_t size = elementSize(data.type);
    const size_t inner = layout.sliceBytes / size;
    const auto k = static_cast<size_t>(call.output(0).shape[axis_]);
    Ranked* best = call.scratch(best_);
    int64_t* indices = call.out<int64_t>(1);
    for (size_t line = 0; line < layout.outer * inner; ++line) {
      const size_t from = line / inner * layout.size * inner + line % inner;
      const size_t to = line / inner * k * inner + line % inner;
      // The worst of the best is on top.
      for (size_t i = 0; i < layout.size; ++i) {
        const uint64_t key = keyAt(data, from + i * inner) ^ flip_;
        if (i >= k) {
          if (key <= best->key) continue;
          std::pop_heap(best, best + k);
        }
        const size_t last = std::min(i, k - 1);
        best[last] = {key, i};
        std::push_heap(best, best + last + 1);
      }
      std::sort_heap(best, best + k);
      for (size_t i = 0; i < k; ++i) {
        kernels::copyBytes(data.data + (from + best[i].index * inner) * size,
                           call.output(0).data + (to + i * inner) * size, size);
        if (indices != nullptr) indices[to + i * inner] = best[i].index;
      }
    }
  }

 private:
  int64_t axisAttribute_;
  uint64_t flip_;
  int64_t kAttribute_;
  int axis_ = 0;
  Scratch<Ranked> best_;
};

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
        const uint64_t left = keyAt(data, (run * layout.size + a) * inner + i);
        const uint64_t right = keyAt(data, (run * layout.size + b) * inner + i);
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

struct Box {
  float low[2];
  float high[2];

  static Box read(const float* numbers, bool isCentred) {
    Box box;
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      box.low[axis] = isCentred ? a - b / 2 : std::min(a, b);
      box.high[axis] = isCentred ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // Whether their intersection over their union is above the threshold.
  bool overlaps(const Box& other, float threshold) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const float extent = std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
      if (extent <= 0) return false;
      shared *= extent;
    }
    return shared / (area() + other.area() - shared) > threshold;
  }
};

class NonMaxSuppression : public Operator {
 public:
  explicit NonMaxSuppression(Setup& setup) : isCentred_(setup.attributes().flag("center_point_box")) {
    setup.arity(2, 5);
    setup.computeIn({kBoxes, kScores}, {DataType::Float32});
    setup.requireTypes({kLimit}, kIndexTypes);
    setup.requireTypes({kOverlap, kLeastScore}, kFloatTypes);
    setup.readsValues({kLimit});
    setup.outputType(0, DataType::Int64);
    setup.sizeDependsOnData();
  }

  void prepare(Prepare& call) override {
    const Shape& boxes = call.input(kBoxes).shape;
    const Shape& scores = call.input(kScores).shape;
    require(scores.rank() == 3 && boxes == Shape{scores[0], scores[2], 4},
            "boxes of shape {} do not fit scores of shape {}", boxes, scores);
    limit_ = std::clamp<int64_t>(isGiven(call, kLimit) ? call.integer(kLimit) : 0, 0, scores[2]);
    call.output(0, {countCandidates(call), 3});
    call.dependsOnData(0, 0);
    candidates_ = call.scratch<Ranked>(scores[2]);
    kept_ = call.scratch<Box>(limit_);
  }

  void compute(Compute& call) override {
    const Shape& shape = call.input(kScores).shape;
    const auto boxCount = static_cast<size_t>(shape[2]);
    const auto overlap = static_cast<float>(isGiven(call, kOverlap) ? call.real(kOverlap) : 0);
    require(overlap >= 0 && overlap <= 1, "its iou_threshold must be from 0 to 1, not {}", overlap);
    const std::optional<float> least = leastScore(call);
    Ranked* candidates = call.scratch(candidates_);
    Box* kept = call.scratch(kept_);
    int64_t* out = call.out<int64_t>(0);
    for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
      const float* scores = call.in<float>(kScores) + list * boxCount;
      const float* boxes = call.in<float>(kBoxes) + list / shape[1] * boxCount * 4;
      // The order is reversed, to have the best on top.
      Ranked* end = candidates;
      for (size_t i = 0; i < boxCount; ++i) {
        if (!least || scores[i] > *least) *end++ = {~keyOfReal(scores[i]), ~i};
      }
      std::make_heap(candidates, end);
      for (int64_t count = 0; count < limit_ && end > candidates; std::pop_heap(candidates, end--)) {
        const size_t index = ~candidates->index;
        const Box box = Box::read(boxes + index * 4, isCentred_);
        if (std::any_of(kept, kept + count, [&](const Box& other) { return box.overlaps(other, overlap); }))
          continue;
        kept[count++] = box;
        *out++ = list / shape[1];
        *out++ = list % shape[1];
        *out++ = index;
      }
    }
    call.shrink(0, {(out - call.out<int64_t>(0)) / 3, 3});
  }

 private:
  enum : uint8_t { kBoxes, kScores, kLimit, kOverlap, kLeastScore };

  static bool isGiven(const Call& call, int input) {
    return call.hasInput(input) && call.input(input).count() > 0;
  }

  static std::optional<float> leastScore(const Call& call) {
    if (!isGiven(call, kLeastScore)) return std::nullopt;
    return static_cast<float>(call.real(kLeastScore));
  }

  // The most boxes that can be kept. Exporters often set no limit, and then only the scores bound it.
  int64_t countCandidates(const Prepare& call) const {
    const Tensor& scores = call.input(kScores);
    const int64_t lists = scores.shape.count(0, 2);
    if (limit_ == 0 || !isGiven(call, kLeastScore) || !call.hasValues(kScores) ||
        !call.hasValues(kLeastScore)) {
      return lists * limit_;
    }
    const auto least = static_cast<float>(call.real(kLeastScore));
    int64_t total = 0;
    for (int64_t list = 0; list < lists; ++list) {
      const float* first = scores.as<float>() + list * scores.shape[2];
      total += std::min<int64_t>(
          limit_, std::count_if(first, first + scores.shape[2], [&](float score) { return score > least; }));
    }
    return total;
  }

  bool isCentred_;
  int64_t limit_ = 0;
  Scratch<Ranked> candidates_;
  Scratch<Box> kept_;
};

constexpr OperatorEntry kOperators[] = {
    {"NonMaxSuppression", create<NonMaxSuppression>},
    {"TopK", create<TopK>},
    {"Unique", create<Unique>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
