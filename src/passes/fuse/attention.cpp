// Finds MatMul(Softmax(masks(scale * MatMul(query, key))), value), so that the scores are never held whole.
#include <algorithm>
#include <cmath>

#include "kernels/attention/attention.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using MaskKind = kernels::ScoreMask::Kind;

// With one element and at most this rank, a value does not change the shape of a product's operand.
constexpr int kNumberRank = 1;

std::optional<double> knownNumber(const Value* value) {
  const auto number = Rewriter::knownScalar(value);
  return number && value->known()->rank() <= kNumberRank ? number : std::nullopt;
}

// Whether the value is sure to be one number. PyTorch works the scale out from the query's last dimension.
bool isNumber(const Rewriter& rewriter, const Value* value, int depthLeft = 10) {
  if (const Shape* shape = value->constantShape()) return shape->count() == 1 && shape->rank() <= kNumberRank;
  const Node* node = rewriter.producer(value);
  if (node == nullptr || depthLeft == 0) return false;
  constexpr std::string_view kArithmetic[] = {"Cast", "Div", "Mul", "Pow", "Reciprocal", "Sqrt"};
  if (std::ranges::contains(kArithmetic, node->op)) {
    return std::ranges::all_of(node->inputs,
                               [&](const Value* input) { return isNumber(rewriter, input, depthLeft - 1); });
  }
  const Node* shape = rewriter.producer(node->input(0), "Shape");
  if (shape == nullptr) return false;
  if (node->op == "Gather") return knownNumber(node->input(1)).has_value();
  const bool isWholeShape = shape->attributes.begin() == shape->attributes.end();
  return node->op == "Slice" && isWholeShape && shape->input(0)->rank != 0 && node->input(4) == nullptr &&
         knownNumber(node->input(1)) == -1.0 && knownNumber(node->input(2)) >= INT32_MAX;
}

// A product with a weight is faster packed.
bool isWeight(const Value* value) { return value->constant != nullptr; }

// What lies between the first product and the softmax.
struct Scores {
  Value* query = nullptr;
  Value* key = nullptr;
  double scale = 1;
  double softcap = 0;
  Rewriter::Values factors;
  Rewriter::Values divisors;
  // In the order that they apply.
  Rewriter::Values masks;
  Shape kinds;
  std::vector<float> fills;
};

class Matcher {
 public:
  explicit Matcher(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // Writes to `found` only if it succeeds.
  bool masked(Value* value, Scores& found, int masksLeft = kernels::Attention::kMostMasks) const {
    const Node* node = rewriter_.soleProducer(value);
    if (node == nullptr) return false;
    const bool isAdd = node->op == "Add";
    if (!isAdd && node->op != "Where") return product(value, found);
    for (int side = 0; side < 2 && masksLeft > 0; ++side) {
      const auto fill = isAdd ? 0.0 : knownNumber(node->input(2 - side));
      if (!fill || !masked(node->input(isAdd ? side : 1 + side), found, masksLeft - 1)) continue;
      found.masks.push_back(node->input(isAdd ? 1 - side : 0));
      found.kinds.push(static_cast<int>(isAdd       ? MaskKind::Add
                                        : side == 0 ? MaskKind::FillIfFalse
                                                    : MaskKind::FillIfTrue));
      found.fills.push_back(static_cast<float>(*fill));
      return true;
    }
    return false;
  }

 private:
  bool product(Value* value, Scores& found) const {
    Scores scores;
    value = unscaled(value, scores);
    if (const Node* tanh = rewriter_.soleProducer(value, "Tanh")) {
      if (!(scores.scale > 0) || !scores.factors.empty() || !scores.divisors.empty()) return false;
      // The kernel divides by the cap before the tanh, which the scale makes up for.
      scores.softcap = scores.scale;
      value = unscaled(tanh->input(0), scores);
    }
    const Node* matMul = rewriter_.soleProducer(value, "MatMul");
    if (matMul == nullptr) return false;
    scores.query = unscaled(matMul->input(0), scores);
    scores.key = unscaled(matMul->input(1), scores);
    if (isWeight(scores.key)) return false;
    found = std::move(scores);
    return true;
  }

  // Moves the numbers that multiply or divide the value into `scores`, and returns what is left.
  Value* unscaled(Value* value, Scores& scores) const {
    for (;;) {
      const Node* node = rewriter_.soleProducer(value);
      if (node == nullptr || (node->op != "Mul" && node->op != "Div")) return value;
      const bool divides = node->op == "Div";
      const int side = isNumber(rewriter_, node->input(1)) ? 1 : 0;
      Value* number = node->input(side);
      if (side == 0 && (divides || !isNumber(rewriter_, number))) return value;
      if (node->input(1 - side)->rank == 0) return value;
      if (const auto known = knownNumber(number)) {
        scores.scale *= divides ? 1 / *known : *known;
      } else {
        (divides ? scores.divisors : scores.factors).push_back(number);
      }
      value = node->input(1 - side);
    }
  }

  const Rewriter& rewriter_;
};

// The input of Where(IsNaN(x), 0, x), if nothing else reads it.
Value* guardedAgainstNaN(const Rewriter& rewriter, const Value* value) {
  const Node* where = rewriter.soleProducer(value, "Where");
  const Node* test = where != nullptr ? rewriter.soleProducer(where->input(0), "IsNaN") : nullptr;
  const bool isGuard = test != nullptr && test->input(0) == where->input(2) && test->input(0)->uses == 2 &&
                       knownNumber(where->input(1)) == 0.0;
  return isGuard ? test->input(0) : nullptr;
}

bool isOverLastAxis(const Node& softmax) {
  const int64_t axis = softmax.attributes.integer("axis", softmax.opset < 13 ? 1 : -1);
  return axis == -1 || (axis >= 0 && axis == softmax.input(0)->rank - 1);
}

}  // namespace

void fuseAttention(Rewriter& rewriter, const Node& node) {
  if (node.op != "MatMul" || node.input(0)->type != DataType::Float32 || isWeight(node.input(1))) return;
  const Value* guarded = guardedAgainstNaN(rewriter, node.input(0));
  const Node* softmax = guarded != nullptr ? rewriter.producer(guarded, "Softmax")
                                           : rewriter.soleProducer(node.input(0), "Softmax");
  Scores scores;
  if (softmax == nullptr || !isOverLastAxis(*softmax) || !Matcher(rewriter).masked(softmax->input(0), scores))
    return;

  Value* factor = nullptr;
  for (Value* number : scores.factors)
    factor = factor != nullptr ? rewriter.emit("Mul", {factor, number}) : number;
  for (Value* number : scores.divisors)
    factor = rewriter.emit("Div", {factor != nullptr ? factor : rewriter.scalar(1), number});
  Rewriter::Values inputs{scores.query, scores.key, node.input(1), factor};
  for (Value* mask : scores.masks) inputs.push_back(mask);
  const Attributes attributes{{"scale", scores.scale},
                              {"softcap", scores.softcap},
                              {"zeroes_undefined_rows", guarded != nullptr},
                              {"kinds", scores.kinds},
                              {"fills", scores.fills}};
  rewriter.replace(node.output(), rewriter.emit("plateau.Attention", inputs, attributes));
}

}  // namespace plateau
