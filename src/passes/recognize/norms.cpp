// Finds layer and RMS norms where an exporter has spelled them out, and then their scales and shifts.
#include <algorithm>

#include "passes/analysis/shapes.h"
#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op ReduceMean("ReduceMean"), Sqrt("Sqrt"), Pow("Pow"), Reciprocal("Reciprocal");
constexpr Op LayerNorm("plateau.LayerNorm"), RmsNorm("plateau.RmsNorm");
constexpr Hole x, mean, secondMean, squared, meanSquare, norm, scale, shift;
constexpr Number epsilon;

// a / sqrt(mean(b * b) + epsilon).
constexpr auto normalized(const auto& a, const auto& b) {
  const auto variance = meanSquare.is(ReduceMean(Pow(b, 2) | (squared.is(b) * squared))) + epsilon;
  return (a / Sqrt(variance)) |
         (a * (Reciprocal(Sqrt(variance)) | (1 / Sqrt(variance)) | Pow(variance, -0.5)));
}
constexpr auto centered(const Hole& name) { return shared(x - name.is(ReduceMean(x))); }

constexpr auto kRmsNorm = normalized(x, x);
// Some exporters subtract the mean twice, once for each use.
constexpr auto kLayerNorm = normalized(centered(mean), centered(secondMean));

constexpr auto kNorm = norm.is(LayerNorm() | RmsNorm());
constexpr auto kWithParameter = (kNorm * scale) | (kNorm + shift);

// How many of the last axes a ReduceMean is over. 0 if it is over others, or drops them.
int lastAxesOf(const Node& reduction) {
  const auto listed = reduction.attributes.integers("axes");
  if (!reduction.attributes.flag("keepdims", true) || listed.size() > limits::kRank) return 0;
  const Value* given = reduction.input(1);
  const Shape axes = given != nullptr ? Rewriter::knownIntegers(given).value_or(Shape{}) : Shape(listed);
  const int rank = rankOf(reduction.input(0));
  for (int fromEnd = 1; fromEnd <= axes.rank(); ++fromEnd) {
    const bool isListed = std::ranges::contains(axes, -fromEnd) ||
                          (rank >= fromEnd && std::ranges::contains(axes, rank - fromEnd));
    if (!isListed) return 0;
  }
  return axes.rank();
}

Value* emitNorm(Rewriter& rewriter, const Match& found) {
  const int axes = lastAxesOf(found.node(meanSquare));
  if (axes == 0 || found.numberRank() > std::max(rankOf(found[x]), axes)) return nullptr;
  const bool isCentered = found[mean] != nullptr;
  if (isCentered && (lastAxesOf(found.node(mean)) != axes || lastAxesOf(found.node(secondMean)) != axes))
    return nullptr;
  return rewriter.emit(isCentered ? "plateau.LayerNorm" : "plateau.RmsNorm", {found[x]},
                       {{"axis", -axes}, {"epsilon", found.number(epsilon)}});
}

// A norm's inputs are x, a scale and a shift, which apply in that order.
Value* emitWithParameter(Rewriter& rewriter, const Match& found) {
  const Node& plain = found.node(norm);
  const size_t slot = found[scale] != nullptr ? 1 : 2;
  Value* parameter = found[slot == 1 ? scale : shift];
  const Shape* shape = parameter->constantShape();
  if (plain.inputs.size() > slot || shape == nullptr || shape->rank() > -plain.attributes.integer("axis"))
    return nullptr;
  Rewriter::Values inputs = plain.inputs;
  inputs.resize(slot);
  inputs.push_back(parameter);
  return rewriter.emit(plain.op, inputs, plain.attributes);
}

}  // namespace

void recognizeNorms(Rewriter& rewriter, const Node& node) {
  if (node.output() == nullptr || node.output()->type != DataType::Float32) return;
  const auto emit = [&](const Match& found) { return emitNorm(rewriter, found); };
  if (rewrite(rewriter, node, kLayerNorm, emit) || rewrite(rewriter, node, kRmsNorm, emit)) return;
  rewrite(rewriter, node, kWithParameter,
          [&](const Match& found) { return emitWithParameter(rewriter, found); });
}

}  // namespace plateau
