// PyTorch exports atan2(y, x) as
//
//   a = atan(y / x);  x < 0 ? (y > 0 ? a + pi : a - pi) : a
//
// which gives -pi where y is zero and PyTorch gives pi, and NaN where x is zero too. In a spectrum such
// zeros are everywhere: a transform that is exact has them, and one that is not lands on either side.
// Vocoders are trained on PyTorch's side and sound wrong on the other, so the phase of a spectrum is
// PyTorch's. Any other use of the formula keeps its literal meaning.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/passes.h"

namespace plateau {
namespace {

constexpr std::string_view kMovers[] = {"Gather", "Identity", "Reshape",   "Slice",
                                        "Split",  "Squeeze",  "Transpose", "Unsqueeze"};
// Keeps load time linear.
constexpr int kMostSteps = 16;

class Matcher {
 public:
  explicit Matcher(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // The division y / x, if `where` ends the formula.
  const Node* slopeOf(const Node& where) const {
    const Node* atan = operand(&where, 2, "Atan");
    const Node* slope = operand(atan, 0, "Div");
    const Node* side = operand(&where, 1, "Where");
    const bool matches = slope != nullptr && applies(operand(&where, 0, "Less"), slope->input(1), 0) &&
                         applies(operand(side, 0, "Greater"), slope->input(0), 0) &&
                         applies(operand(side, 1, "Add"), atan->output(), std::numbers::pi) &&
                         applies(operand(side, 2, "Sub"), atan->output(), std::numbers::pi);
    return matches ? slope : nullptr;
  }

  bool isPartOfSpectrum(const Value* value) const {
    for (int step = 0; step < kMostSteps; ++step) {
      const Node* node = rewriter_.producer(beforeCasts(value));
      if (node == nullptr) return false;
      if (!std::ranges::contains(kMovers, node->op)) return node->op == "STFT" || node->op == "DFT";
      value = node->input(0);
    }
    return false;
  }

 private:
  const Value* beforeCasts(const Value* value) const {
    for (int step = 0; step < kMostSteps && kFloatTypes.contains(value->type); ++step) {
      const Node* cast = rewriter_.producer(value, "Cast");
      if (cast == nullptr || !kFloatTypes.contains(cast->input(0)->type)) break;
      value = cast->input(0);
    }
    return value;
  }

  const Node* operand(const Node* node, int input, std::string_view op) const {
    return node != nullptr ? rewriter_.producer(beforeCasts(node->input(input)), op) : nullptr;
  }

  // Whether the operands are `first` and a constant that is `second` to float16's precision.
  bool applies(const Node* node, const Value* first, double second) const {
    if (node == nullptr || beforeCasts(node->input(0)) != beforeCasts(first)) return false;
    const std::optional<double> given = Rewriter::knownScalar(node->input(1));
    return given && node->input(1)->constantShape()->empty() && std::abs(*given - second) <= second / 2048;
  }

  const Rewriter& rewriter_;
};

}  // namespace

void expandPhase(Rewriter& rewriter, const Node& node) {
  if (node.op != "Where") return;
  const Matcher matcher(rewriter);
  const Node* slope = matcher.slopeOf(node);
  if (slope == nullptr) return;
  if (!matcher.isPartOfSpectrum(slope->input(0)) || !matcher.isPartOfSpectrum(slope->input(1))) return;
  Value* phase = rewriter.emit("plateau.Phase", slope->inputs);
  rewriter.replace(node.output(), rewriter.cast(phase, node.output()->type));
}

}  // namespace plateau
