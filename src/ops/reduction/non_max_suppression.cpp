#include <algorithm>
#include <optional>

#include "kernels/simd/simd.h"
#include "ops/framework/registry.h"
#include "ops/reduction/sort_key.h"

namespace plateau {
namespace {

struct Box {
  // The two low bounds negated, and then the high ones. An intersection is then the lesser of each.
  simd::F32x4 bounds;

  static Box read(const float* numbers, bool isCentred) {
    Box box;
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      box.bounds[axis] = -(isCentred ? a - b / 2 : std::min(a, b));
      box.bounds[axis + 2] = isCentred ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  simd::F32x4 extents() const { return bounds + __builtin_shufflevector(bounds, bounds, 2, 3, 0, 1); }
  float area() const { return extents()[0] * extents()[1]; }

  // Whether their intersection over their union is above the threshold. It has no branch for the data to
  // decide.
  bool overlaps(const Box& other, float threshold) const {
    const simd::F32x4 sides = simd::max(Box{simd::min(bounds, other.bounds)}.extents(), simd::F32x4{});
    const float shared = sides[0] * sides[1];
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
      // A heap has its last element in sort order on top. Inverting the key and the index makes that the best
      // box.
      Ranked* end = candidates;
      for (size_t i = 0; i < boxCount; ++i) {
        if (!least || scores[i] > *least) *end++ = {~sortKeyOf(scores[i]), ~i};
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

constexpr OperatorEntry kOperators[] = {{"NonMaxSuppression", create<NonMaxSuppression>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
