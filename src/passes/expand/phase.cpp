// Gives the phase of a spectrum as PyTorch does.
//
// PyTorch's exporters write atan2(y, x) as the formula below. Where y is zero and x is negative, the formula
// gives -pi and PyTorch gives pi; where both are zero it gives NaN. The first and last bins of a real
// signal's spectrum have exactly that y. A transform with rounding errors lands on either side, but ours is
// exact there, so it would always get -pi. Vocoders are trained on pi and sound wrong without it.
// Anywhere but on a spectrum, the formula keeps its literal meaning.
#include <algorithm>
#include <numbers>

#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

bool castsFloats(const Node& node) {
  return node.op == "Cast" && kFloatTypes.contains(node.input(0)->type) &&
         kFloatTypes.contains(node.output()->type);
}

bool keepsElements(const Node& node) {
  constexpr std::string_view kMovers[] = {"Gather", "Identity", "Reshape",   "Slice",
                                          "Split",  "Squeeze",  "Transpose", "Unsqueeze"};
  return castsFloats(node) || std::ranges::contains(kMovers, node.op);
}

constexpr Op Atan("Atan"), Where("Where"), Less("Less"), Greater("Greater"), STFT("STFT"), DFT("DFT");
constexpr Hole x, y, slope, angle;

// A float16 model has casts between all of the steps.
constexpr auto cast(const auto& part) { return behind(castsFloats, part); }

constexpr auto kPi = about(std::numbers::pi);
constexpr auto kLeftHalf = Where(Greater(cast(y), 0), cast(cast(angle) + kPi), cast(cast(angle) - kPi));
constexpr auto kRightHalf = angle.is(Atan(cast(slope.is(cast(y) / cast(x)))));
constexpr auto kAtan2 = shared(Where(Less(cast(x), 0), cast(kLeftHalf), cast(kRightHalf)));
constexpr auto kSpectrum = shared(behind(keepsElements, STFT() | DFT()));

}  // namespace

void expandPhase(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kAtan2, [&](const Match& found) -> Value* {
    if (found.numberRank() > 0) return nullptr;
    if (!matchInput(rewriter, found[x], kSpectrum) || !matchInput(rewriter, found[y], kSpectrum))
      return nullptr;
    return rewriter.cast(rewriter.emit("plateau.Phase", found.node(slope).inputs), node.output()->type);
  });
}

}  // namespace plateau
