#include "passes/recognize/size_list.h"
#include "passes/analysis/shapes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace plateau {
namespace {

// Products of two numbers below this cannot overflow.
constexpr int64_t kLargestFactor = INT32_MAX;

class SizeReader {
 public:
  explicit SizeReader(const Rewriter& rewriter) : rewriter_(rewriter) {}

  SizeList read(Value* list) {
    if (list == nullptr || list->type != DataType::Int64 || rankOf(list) > 1) return {};
    if (const std::optional<Shape> known = Rewriter::knownIntegers(list)) {
      SizeList sizes;
      for (const int64_t number : *known) sizes.push_back({number});
      return sizes;
    }
    const Node* node = rewriter_.producer(list);
    if (node == nullptr || depth_ == kDeepest || --stepsLeft_ < 0) return {};
    ++depth_;
    SizeList sizes = resultOf(*node);
    --depth_;
    return sizes.size() <= limits::kRank ? sizes : SizeList{};
  }

  SizeList dimensions(Value* tensor) {
    const Node* reshape = rankOf(tensor) < 0 ? rewriter_.producer(tensor, "Reshape") : nullptr;
    const int rank = reshape != nullptr ? static_cast<int>(read(reshape->input(1)).size()) : rankOf(tensor);
    SizeList sizes;
    for (int axis = 0; axis < rank; ++axis) sizes.push_back({1, tensor, axis});
    return sizes;
  }

 private:
  // A file may hold arithmetic of any depth.
  static constexpr int kDeepest = 16;
  static constexpr int kMostSteps = 500;

  SizeList resultOf(const Node& node) {
    const std::string& op = node.op;
    if (op == "Shape") {
      return part(dimensions(node.input(0)), node.attributes.integer("start", 0),
                  node.attributes.integer("end", INT64_MAX));
    }
    if (op == "Concat") return joined(node);
    if (op == "Where") return withoutMinusOnes(node);
    if (op == "ConstantOfShape") return filled(node);
    const SizeList first = read(node.input(0));
    if (first.empty()) return {};
    if (op == "Cast" || op == "Squeeze") return first;
    // These can also make a matrix, which would be indexed otherwise.
    if (op == "Reshape" || op == "Unsqueeze")
      return rankOf(node.output()) >= 0 || first.size() == 1 ? first : SizeList{};
    const SizeList second = read(node.input(1));
    if (second.empty()) return {};
    if (op == "Gather") return gathered(first, second);
    if (op == "Slice") return sliced(node, first, second);
    if (op == "Mul" && second.size() == 1 && isFactor(second[0])) return scaled(first, second[0].factor);
    const bool isArithmetic = op == "Add" || op == "Sub" || op == "Mul" || op == "Div";
    return isArithmetic && first.size() == 1 && second.size() == 1 ? SizeList{{1, node.output()}}
                                                                   : SizeList{};
  }

  static bool isSmall(const Size& size) {
    return size.factor >= -kLargestFactor && size.factor <= kLargestFactor;
  }
  static bool isFactor(const Size& size) { return size.isConstant() && isSmall(size); }

  static SizeList part(const SizeList& sizes, int64_t start, int64_t end) {
    const int64_t count = std::ssize(sizes);
    const auto place = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + count : at, 0, count); };
    return {sizes.begin() + place(start), sizes.begin() + std::max(place(start), place(end))};
  }

  static SizeList gathered(const SizeList& sizes, const SizeList& indices) {
    SizeList chosen;
    for (const Size& index : indices) {
      const int64_t count = std::ssize(sizes);
      if (!index.isConstant() || index.factor < -count || index.factor >= count) return {};
      chosen.push_back(sizes[(index.factor + count) % count]);
    }
    return chosen;
  }

  static SizeList scaled(SizeList sizes, int64_t multiplier) {
    if (!std::ranges::all_of(sizes, isSmall)) return {};
    for (Size& size : sizes) size = size.times(multiplier);
    return sizes;
  }

  SizeList sliced(const Node& node, const SizeList& sizes, const SizeList& starts) {
    const SizeList ends = read(node.input(2));
    if (starts.size() != 1 || ends.size() != 1 || !starts[0].isConstant() || !ends[0].isConstant()) return {};
    if (node.input(4) != nullptr && read(node.input(4)) != SizeList{{1}}) return {};
    return part(sizes, starts[0].factor, ends[0].factor);
  }

  SizeList joined(const Node& node) {
    SizeList all;
    for (Value* input : node.inputs) {
      const SizeList sizes = read(input);
      if (sizes.empty()) return {};
      all.insert(all.end(), sizes.begin(), sizes.end());
    }
    return all;
  }

  // One number for each element of another list.
  SizeList filled(const Node& node) {
    const Node* length = rewriter_.producer(node.input(0), "Shape");
    const Tensor* number = node.attributes.tensor("value");
    if (length == nullptr || number == nullptr || rankOf(length->input(0)) != 1) return {};
    return SizeList(read(length->input(0)).size(), {number->integerAt(0)});
  }

  // PyTorch's expand writes -1 for "as it is", and ONNX's writes 1: Where(Equal(sizes, -1), 1, sizes).
  SizeList withoutMinusOnes(const Node& node) {
    const Node* test = rewriter_.producer(node.input(0), "Equal");
    if (test == nullptr || test->input(0) != node.input(2)) return {};
    SizeList sizes = read(node.input(2));
    const auto isAll = [&](Value* list, int64_t number) {
      const SizeList numbers = read(list);
      return numbers == SizeList{{number}} || numbers == SizeList(sizes.size(), {number});
    };
    if (!isAll(test->input(1), -1) || !isAll(node.input(1), 1)) return {};
    for (Size& size : sizes) {
      if (size == Size{-1}) size = {1};
      // Only a dimension is sure not to be -1.
      if (!size.isConstant() && !(size.isDimension() && size.factor >= 0)) return {};
    }
    return sizes;
  }

  const Rewriter& rewriter_;
  int depth_ = 0;
  int stepsLeft_ = kMostSteps;
};

int leastRankWithin(const Rewriter& rewriter, const Value* tensor, int depthLeft) {
  constexpr std::string_view kBroadcasting[] = {
      "Add", "Sub", "Mul", "Div", "plateau.RotateHalves", "plateau.RotatePairs"};
  const Node* node = rankOf(tensor) < 0 && depthLeft > 0 ? rewriter.producer(tensor) : nullptr;
  int rank = std::max(rankOf(tensor), 0);
  if (node == nullptr || !std::ranges::contains(kBroadcasting, node->op)) return rank;
  for (const Value* input : node->inputs)
    rank = std::max(rank, leastRankWithin(rewriter, input, depthLeft - 1));
  return rank;
}

}  // namespace

SizeList sizesIn(const Rewriter& rewriter, Value* list) { return SizeReader(rewriter).read(list); }

SizeList dimensionsOf(const Rewriter& rewriter, Value* tensor) {
  return SizeReader(rewriter).dimensions(tensor);
}

int leastRank(const Rewriter& rewriter, const Value* tensor) { return leastRankWithin(rewriter, tensor, 4); }

Value* emitSize(Rewriter& rewriter, const Size& size) {
  Value* factor = rewriter.integers({size.factor});
  if (size.isConstant()) return factor;
  Value* unknown = size.isDimension()
                       ? rewriter.emit("Shape", {size.source}, {{"start", size.axis}, {"end", size.axis + 1}})
                       : rewriter.emit("Reshape", {size.source, rewriter.integers({1})});
  return size.factor == 1 ? unknown : rewriter.emit("Mul", {unknown, factor});
}

}  // namespace plateau
