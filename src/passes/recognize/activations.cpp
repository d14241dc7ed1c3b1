// Finds HardSigmoid, HardSwish, Swish and Gelu where an exporter has spelled them out. Exporters order and
// group the arithmetic in many ways, so this works out what it computes and compares coefficients.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/passes.h"
#include "passes/recognize/activation_match.h"

namespace plateau {
namespace {

using Kind = kernels::Activation::Kind;

// By degree.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

bool isArithmetic(const Node* node) {
  return node != nullptr &&
         (node->op == "Add" || node->op == "Sub" || node->op == "Mul" || node->op == "Div");
}

class Matcher {
 public:
  explicit Matcher(Rewriter& rewriter) : rewriter_(rewriter) {}

  // Each returns what to put in the node's place, or null.
  Value* fromProduct(const Node& node) {
    if (!addFactors(node)) return nullptr;
    if (factorCount_ == 1) return hardSigmoid(rewriter_.soleProducer(factors_[0]), coefficient_);
    if (factorCount_ != 2) return nullptr;
    Value* found = gated(factors_[0], factors_[1]);
    return found != nullptr ? found : gated(factors_[1], factors_[0]);
  }

  // scale * clip(a x + b, 0, 1 / scale).
  Value* hardSigmoid(const Node* clip, double scale) {
    const auto activation = clip != nullptr ? matchActivation(*clip) : std::nullopt;
    if (!activation || !isUnitClip(*activation, scale)) return nullptr;
    Value* x = skipConstants(clip->input(0));
    const auto line = x != clip->input(0) ? polynomial(clip->input(0), x) : std::nullopt;
    if (!line || (*line)[2] != 0 || (*line)[3] != 0) return nullptr;
    return emit("HardSigmoid", x, {{"alpha", (*line)[1] * scale}, {"beta", (*line)[0] * scale}});
  }

 private:
  // x * (offset + scale * gate(polynomial of x)).
  Value* gated(Value* x, Value* factor) {
    Value* gateOutput = skipConstants(factor);
    const Node* gate = rewriter_.soleProducer(gateOutput);
    if (gate == nullptr) return nullptr;
    const auto activation = gate->op == "Erf" ? kernels::Activation{} : matchActivation(*gate);
    if (!activation) return nullptr;
    const auto outer = polynomial(factor, gateOutput);
    const auto inner = polynomial(gate->input(0), x);
    if (!outer || !inner) return nullptr;
    const double offset = coefficient_ * (*outer)[0];
    const double scale = coefficient_ * (*outer)[1];

    if (isNear(offset, 0.5) && isNear(scale, 0.5)) {
      constexpr double kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      if (gate->op == "Erf" && isNear(*inner, {0, std::numbers::sqrt2 / 2})) return emit("Gelu", x, {});
      if (activation->kind != Kind::Tanh || !isNear(*inner, {0, kRoot, 0, kRoot * 0.044715})) return nullptr;
      return emit("Gelu", x, {{"approximate", std::string_view("tanh")}});
    }
    const double slope = (*inner)[1];
    if (offset != 0 || (*inner)[2] != 0 || (*inner)[3] != 0) return nullptr;
    if (activation->kind == Kind::Sigmoid && scale == 1 && (*inner)[0] == 0) {
      return emit("Swish", x, {{"alpha", slope}});
    }
    Cubic ramp{(*inner)[0] * scale, slope * scale};
    if (activation->kind == Kind::HardSigmoid && scale == 1) {
      noteRounding(activation->alpha);
      ramp = {ramp[0] * activation->alpha + activation->beta, slope * activation->alpha};
    } else if (!isUnitClip(*activation, scale)) {
      return nullptr;
    }
    return isNear(ramp, {0.5, 1.0 / 6}) ? emit("HardSwish", x, {}) : nullptr;
  }

  bool isUnitClip(const kernels::Activation& clip, double scale) const {
    return clip.kind == Kind::Clip && clip.alpha == 0 && scale > 0 && isNear(clip.beta * scale, 1);
  }

  bool addFactors(const Node& node) {
    if (node.op == "Mul") return addFactor(node.input(0)) && addFactor(node.input(1));
    const std::optional<double> divisor = constant(node.input(1));
    if (divisor) coefficient_ /= *divisor;
    return divisor && addFactor(node.input(0));
  }

  bool addFactor(Value* value) {
    if (const std::optional<double> number = constant(value)) {
      coefficient_ *= *number;
      return true;
    }
    const Node* node = look(value);
    if (node != nullptr && (node->op == "Mul" || node->op == "Div")) return addFactors(*node);
    if (factorCount_ == 2) return false;
    factors_[factorCount_++] = value;
    return true;
  }

  // What `value` is made from by arithmetic with constants.
  Value* skipConstants(Value* value) {
    for (const Node* node = look(value); isArithmetic(node); node = look(value)) {
      if (Rewriter::knownScalar(node->input(1))) {
        value = node->input(0);
      } else if (node->op != "Div" && Rewriter::knownScalar(node->input(0))) {
        value = node->input(1);
      } else {
        break;
      }
    }
    return value;
  }

  std::optional<Cubic> polynomial(const Value* value, const Value* x) {
    if (value == x) return Cubic{0, 1};
    if (const std::optional<double> number = constant(value)) return Cubic{*number};
    const Node* node = look(value);
    if (!isArithmetic(node) && (node == nullptr || node->op != "Pow")) return std::nullopt;
    std::optional<Cubic> a = polynomial(node->input(0), x);
    const std::optional<Cubic> b = a ? polynomial(node->input(1), x) : std::nullopt;
    if (!b) return std::nullopt;
    if (node->op == "Mul") return multiply(*a, *b);
    if (node->op == "Add" || node->op == "Sub") {
      for (size_t i = 0; i < b->size(); ++i) (*a)[i] += node->op == "Add" ? (*b)[i] : -(*b)[i];
      return a;
    }
    const double number = (*b)[0];
    if (*b != Cubic{number} || number == 0) return std::nullopt;
    if (node->op == "Div") return multiply(*a, {1 / number});
    const std::optional<Cubic> square = multiply(*a, *a);
    if (number == 2) return square;
    return number == 3 && square ? multiply(*square, *a) : std::nullopt;
  }

  // A file may hold arithmetic of any depth, and the patterns are small.
  const Node* look(const Value* value) { return --looksLeft_ > 0 ? rewriter_.soleProducer(value) : nullptr; }

  std::optional<double> constant(const Value* value) {
    const std::optional<double> number = Rewriter::knownScalar(value);
    if (!number || !std::isfinite(*number)) return std::nullopt;
    constantRank_ = std::max(constantRank_, value->known()->rank());
    noteRounding(*number);
    return number;
  }

  // A constant that has been through float16 is only that near to the one that it stands for.
  void noteRounding(double number) {
    const bool isRound = number * 64 == std::floor(number * 64);
    if (!isRound && halfToFloat(halfFromDouble(number)) == number) tolerance_ = 1e-3;
  }

  bool isNear(double value, double exact) const { return std::fabs(value - exact) <= tolerance_ * exact; }
  bool isNear(const Cubic& value, const Cubic& exact) const {
    return std::ranges::equal(value, exact, [&](double a, double b) { return isNear(a, b); });
  }

  int leastRank(const Value* value, int depth) const {
    const Node* node = rewriter_.producer(value);
    if (value->rank >= 0 || node == nullptr || depth == 0) return std::max(value->rank, 0);
    if (!isArithmetic(node)) return 0;
    return std::max(leastRank(node->input(0), depth - 1), leastRank(node->input(1), depth - 1));
  }

  // Unless a constant that goes away might have raised the result's rank.
  Value* emit(std::string_view op, Value* x, const Attributes& attributes) {
    return constantRank_ <= leastRank(x, 4) ? rewriter_.emit(op, {x}, attributes) : nullptr;
  }

  Rewriter& rewriter_;
  double coefficient_ = 1;
  Value* factors_[2] = {};
  int factorCount_ = 0;
  int constantRank_ = 0;
  int looksLeft_ = 48;
  // Exporters that print constants as text keep six digits.
  double tolerance_ = 1e-5;
};

}  // namespace

void recognizeActivations(Rewriter& rewriter, const Node& node) {
  const bool isProduct = node.op == "Mul" || node.op == "Div";
  if ((!isProduct && node.op != "Clip") || node.output()->type != DataType::Float32) return;
  Matcher matcher(rewriter);
  Value* activation = isProduct ? matcher.fromProduct(node) : matcher.hardSigmoid(&node, 1);
  if (activation != nullptr) rewriter.replace(node.output(), activation);
}

}  // namespace plateau
