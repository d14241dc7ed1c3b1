// Finds Gelu, Swish, HardSwish and HardSigmoid where an exporter has spelled them out.
#include <numbers>
#include <optional>

#include "passes/framework/pattern.h"
#include "passes/framework/rounding.h"
#include "passes/passes.h"
#include "passes/recognize/activation_match.h"
#include "passes/recognize/size_list.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op Erf("Erf"), Tanh("Tanh"), Sigmoid("Sigmoid"), HardSigmoid("HardSigmoid"), Clip("Clip");
constexpr Hole x, gate;
constexpr Number scale, slope, offset, shift, low;

constexpr auto gelu(const auto& curve) {
  return product(0.5, x, 1 + curve) | product(1, x, 0.5 + product(0.5, curve));
}
constexpr auto kGelu = gelu(Erf(product(about(std::numbers::sqrt2 / 2), x)));

constexpr double kLinear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715;
constexpr auto kTanhGelu =
    gelu(Tanh(product(about(kLinear), x + product(about(kCubic), x, x, x)) |
              product(about(kLinear), x, 1 + product(about(kCubic), x, x)) |
              (product(about(kLinear), x) + product(about(kLinear * kCubic), x, x, x))));

constexpr auto kSwish = product(1, x, Sigmoid(product(slope, x)));

constexpr auto kClippedLine =
    gate.is(Clip((product(slope, x) + offset) | product(slope, (x + shift) | (x - low))));
constexpr auto kHardSigmoid = product(scale, kClippedLine);
constexpr auto kHardSwish = product(scale, x, kClippedLine | gate.is(HardSigmoid(x)));

// clamp(alpha * x + beta, 0, 1).
struct Ramp {
  double alpha;
  double beta;
};

// The scaled gate of kHardSigmoid or kHardSwish, if it runs from 0 to 1.
std::optional<Ramp> rampOf(const Match& found) {
  const std::optional<kernels::Activation> bounds = matchActivation(found.node(gate));
  const double factor = found.number(scale);
  if (!bounds) return {};
  if (bounds->kind == kernels::Activation::Kind::HardSigmoid)
    return factor == 1 ? std::optional(Ramp{bounds->alpha, bounds->beta}) : std::nullopt;
  if (bounds->alpha != 0 || !(bounds->beta > 0) || !isRoundingOf(factor, 1 / bounds->beta)) return {};
  const double alpha = factor * found.number(slope);
  const double beta = factor * found.number(offset) + alpha * (found.number(shift) - found.number(low));
  // Far from zero, alpha * x + beta would cancel where x - low is exact.
  return isModerateOffset(beta) ? std::optional(Ramp{alpha, beta}) : std::nullopt;
}

}  // namespace

void recognizeActivations(Rewriter& rewriter, const Node& node) {
  if (node.op != "Mul" && node.op != "Div" && node.op != "Clip") return;
  if (node.output()->type != DataType::Float32) return;
  const auto emit = [&](const Match& found, std::string_view op, const Attributes& attributes) {
    const bool keepsRank = found.numberRank() <= leastRank(rewriter, found[x]);
    return keepsRank ? rewriter.emit(op, {found[x]}, attributes) : nullptr;
  };
  const auto erfGelu = [&](const Match& found) { return emit(found, "Gelu", {}); };
  const auto tanhGelu = [&](const Match& found) {
    return emit(found, "Gelu", {{"approximate", std::string_view("tanh")}});
  };
  const auto swish = [&](const Match& found) {
    return emit(found, "Swish", {{"alpha", found.number(slope)}});
  };
  const auto hardSwish = [&](const Match& found) {
    const std::optional<Ramp> ramp = rampOf(found);
    // beta is either given as it is, or is 3 times a rounded alpha.
    const bool isStandard = ramp && isRoundingOf(ramp->alpha, 1.0 / 6) &&
                            (ramp->beta == 0.5 || isRoundingOf(ramp->beta / ramp->alpha, 3));
    return isStandard ? emit(found, "HardSwish", {}) : nullptr;
  };
  const auto hardSigmoid = [&](const Match& found) {
    const std::optional<Ramp> ramp = rampOf(found);
    return ramp ? emit(found, "HardSigmoid", {{"alpha", ramp->alpha}, {"beta", ramp->beta}}) : nullptr;
  };
  if (rewrite(rewriter, node, kGelu, erfGelu) || rewrite(rewriter, node, kTanhGelu, tanhGelu)) return;
  if (rewrite(rewriter, node, kSwish, swish) || rewrite(rewriter, node, kHardSwish, hardSwish)) return;
  rewrite(rewriter, node, kHardSigmoid, hardSigmoid);
}

}  // namespace plateau
