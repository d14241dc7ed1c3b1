// Finds MatMul(Softmax(masks(scale * MatMul(query, key))), value), so that the scores are never held whole.
#include "kernels/attention/attention.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "passes/analysis/shapes.h"
#include "passes/framework/pattern.h"
#include "passes/framework/rounding.h"
#include "passes/passes.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;
using MaskKind = kernels::ScoreMask::Kind;

// With one element and at most this rank, a value does not change the shape of a product's operand.
constexpr int kNumberRank = 1;

constexpr Op MatMul("MatMul"), Softmax("Softmax"), Tanh("Tanh"), Where("Where"), IsNaN("IsNaN");
constexpr Op ShapeOf("Shape"), Gather("Gather"), Slice("Slice");
constexpr Op Cast("Cast"), Transpose("Transpose"), RepeatHeads("plateau.RepeatHeads");

bool isOneDimension(const Rewriter& rewriter, const Node& node) {
  static constexpr Hole shape, slice;
  static constexpr Number index, end;
  static constexpr auto kDimension =
      shared(Gather(ShapeOf(), index) | slice.is(Slice(shape.is(ShapeOf()), -1, end)));
  const std::optional<Match> found = matchInput(rewriter, node.output(), kDimension);
  if (!found || found->numberRank() > kNumberRank) return false;
  if ((*found)[slice] == nullptr) return true;
  const Node& whole = found->node(shape);
  return whole.attributes.begin() == whole.attributes.end() && rankOf(whole.input(0)) != 0 &&
         node.input(4) == nullptr && found->number(end) >= INT32_MAX;
}

// Whether the value is sure to be one number. PyTorch works the scale out from the query's last dimension.
bool isOneNumber(const Rewriter& rewriter, const Value& value, int depthLeft) {
  if (const Shape* shape = value.constantShape()) return shape->count() == 1 && shape->rank() <= kNumberRank;
  const Node* node = rewriter.producer(&value);
  if (node == nullptr || depthLeft == 0) return false;
  constexpr std::string_view kArithmetic[] = {"Cast", "Div", "Mul", "Pow", "Reciprocal", "Sqrt"};
  if (!std::ranges::contains(kArithmetic, node->op)) return isOneDimension(rewriter, *node);
  return std::ranges::all_of(
      node->inputs, [&](const Value* input) { return isOneNumber(rewriter, *input, depthLeft - 1); });
}

bool isScale(const Rewriter& rewriter, const Value& value) { return isOneNumber(rewriter, value, 10); }
// A product with a weight is faster packed.
bool isActivation(const Rewriter& /*rewriter*/, const Value& value) { return value.constant == nullptr; }
bool isHalf(const Rewriter& /*rewriter*/, const Value& value) { return value.type == DataType::Float16; }

constexpr Hole query, key, value{isActivation}, scores, softmax, guard, inner;
constexpr Hole factor{isScale}, divisor{isScale}, bias, keeps, hides;
constexpr Hole halves{isHalf}, heads, repeated, transposed;
constexpr Number fill;

// PyTorch gives zeros for a query that may see no key.
constexpr auto kWeights = softmax.is(Softmax(scores));
constexpr auto kAttention = MatMul(kWeights | guard.is(Where(IsNaN(kWeights), 0, softmax)), value);

// The scores are taken apart from the outside in, with these. Masks and scales can repeat.
constexpr auto kMasked = (inner + bias) | Where(keeps, inner, fill) | Where(hides, fill, inner);
constexpr auto kScaled = (inner * factor) | (inner / divisor);
constexpr auto kCapped = Tanh(inner);
constexpr auto kProduct = MatMul(query, key);

// The kernel reads keys and values as a cache holds them: in float16, and with each head once.
constexpr auto kWidened = Cast(halves);
constexpr auto kRepeated = shared(repeated.is(RepeatHeads(heads)));
constexpr auto kRepeatedKey = transposed.is(Transpose(kRepeated));

// What lies between the first product and the softmax.
struct Scores {
  Value* query = nullptr;
  Value* key = nullptr;
  double scale = 1;
  double softcap = 0;
  // The parts of the scale that are only known in a run.
  Rewriter::Values factors;
  Rewriter::Values divisors;
  // In the order that they apply.
  Rewriter::Values masks;
  Shape kinds;
  std::vector<float> fills;
};

// Moves the numbers that multiply or divide the value into `parts`, and returns what is left.
Value* takeScales(const Rewriter& rewriter, Value* scaled, Scores& parts) {
  while (const std::optional<Match> found = matchInput(rewriter, scaled, kScaled)) {
    const bool divides = (*found)[divisor] != nullptr;
    Value* number = (*found)[divides ? divisor : factor];
    if (rankOf((*found)[inner]) == 0) break;
    if (const std::optional<double> known = Rewriter::knownScalar(number)) {
      const double scale = divides ? parts.scale / *known : parts.scale * *known;
      if (!isModerateFactor(scale)) break;
      parts.scale = scale;
    } else {
      (divides ? parts.divisors : parts.factors).push_back(number);
    }
    scaled = (*found)[inner];
  }
  return scaled;
}

std::optional<Scores> unmaskedScores(const Rewriter& rewriter, Value* result) {
  Scores parts;
  result = takeScales(rewriter, result, parts);
  if (const std::optional<Match> capped = matchInput(rewriter, result, kCapped)) {
    if (parts.scale < 0 || !parts.factors.empty() || !parts.divisors.empty()) return {};
    // The kernel divides by the cap before the tanh, so the cap stays in the scale as well.
    parts.softcap = parts.scale;
    result = takeScales(rewriter, (*capped)[inner], parts);
  }
  const std::optional<Match> found = matchInput(rewriter, result, kProduct);
  if (!found) return {};
  parts.query = takeScales(rewriter, (*found)[query], parts);
  parts.key = takeScales(rewriter, (*found)[key], parts);
  if (!isActivation(rewriter, *parts.key)) return {};
  return parts;
}

std::optional<Scores> maskedScores(const Rewriter& rewriter, Value* result, int masksLeft) {
  std::optional<Scores> parts = unmaskedScores(rewriter, result);
  if (parts || masksLeft == 0) return parts;
  matchInput(rewriter, result, kMasked, [&](const Match& found) {
    if (found.numberRank() <= kNumberRank) parts = maskedScores(rewriter, found[inner], masksLeft - 1);
    if (!parts) return false;
    for (const auto& [mask, kind] : {std::pair(found[bias], MaskKind::Add),
                                     {found[keeps], MaskKind::FillIfFalse},
                                     {found[hides], MaskKind::FillIfTrue}}) {
      if (mask == nullptr) continue;
      parts->masks.push_back(mask);
      parts->kinds.push(static_cast<int>(kind));
    }
    parts->fills.push_back(static_cast<float>(found.number(fill)));
    return true;
  });
  return parts;
}

bool isOverLastAxis(const Node& node) {
  const int64_t axis = node.attributes.integer("axis", node.opset < 13 ? 1 : -1);
  return axis == -1 || (axis >= 0 && axis == rankOf(node.input(0)) - 1);
}

Value* beforeWidening(const Rewriter& rewriter, Value* operand) {
  const std::optional<Match> found = matchInput(rewriter, operand, kWidened);
  return found ? (*found)[halves] : operand;
}

struct KeysAndValues {
  Value* key;
  Value* value;
  // How many of the query's heads share one of theirs.
  int64_t group = 1;
};

KeysAndValues asStored(Rewriter& rewriter, const Scores& parts, Value* values) {
  // A key that is a vector takes the query's role, and a query must be float32.
  Value* keys = beforeWidening(rewriter, parts.key);
  if (leastRank(rewriter, keys) < 2) keys = parts.key;
  const KeysAndValues given{keys, beforeWidening(rewriter, values)};
  const std::optional<Match> ofKey = matchInput(rewriter, given.key, kRepeatedKey);
  const std::optional<Match> ofValue = matchInput(rewriter, given.value, kRepeated);
  if (!ofKey || !ofValue || leastRank(rewriter, parts.query) < 2) return given;
  const Attributes& order = ofKey->node(transposed).attributes;
  const int64_t group = ofKey->node(repeated).attributes.integer("group");
  if (!std::ranges::equal(order.integers("perm"), Shape{0, 1, 3, 2}) ||
      ofValue->node(repeated).attributes.integer("group") != group)
    return given;
  return {rewriter.emit("Transpose", {(*ofKey)[heads]}, order), (*ofValue)[heads], group};
}

Value* emitAttention(Rewriter& rewriter, const Match& found) {
  if (found[value]->type != DataType::Float32 || found.numberRank() > kNumberRank) return nullptr;
  const std::optional<Scores> parts = maskedScores(rewriter, found[scores], kernels::Attention::kMostMasks);
  if (!parts || !isOverLastAxis(found.node(softmax))) return nullptr;

  Value* scale = nullptr;
  for (Value* number : parts->factors)
    scale = scale != nullptr ? rewriter.emit("Mul", {scale, number}) : number;
  for (Value* number : parts->divisors)
    scale = rewriter.emit("Div", {scale != nullptr ? scale : rewriter.scalar(1), number});
  const KeysAndValues stored = asStored(rewriter, *parts, found[value]);
  Rewriter::Values inputs{parts->query, stored.key, stored.value, scale};
  for (Value* mask : parts->masks) inputs.push_back(mask);
  return rewriter.emit("plateau.Attention", inputs,
                       {{"scale", parts->scale},
                        {"softcap", parts->softcap},
                        {"group", stored.group},
                        {"zeroes_undefined_rows", found[guard] != nullptr},
                        {"kinds", parts->kinds},
                        {"fills", parts->fills}});
}

}  // namespace

void fuseAttention(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kAttention, [&](const Match& found) { return emitAttention(rewriter, found); });
}

}  // namespace plateau
