// Removes elementwise nodes that pass their input on as it is.
#include <algorithm>

#include "passes/analysis/shapes.h"
#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Hole x;
constexpr auto kNeutral = (x * 1) | (x / 1) | Op("Pow")(x, 1);

bool isIdle(const Node& node) {
  if (node.op == "Cast" || node.op == "BitCast") return node.input(0)->type == node.output()->type;
  if (node.op == "Dropout") {
    const bool hasMask = node.output(1) != nullptr && node.output(1)->uses > 0;
    return !hasMask && (node.input(2) == nullptr || Rewriter::knownScalar(node.input(2)) == 0.0);
  }
  return false;
}

}  // namespace

void dropIdleElementwise(Rewriter& rewriter, const Node& node) {
  if (node.output() != nullptr && isIdle(node)) return rewriter.replace(node.output(), node.input(0));
  rewrite(rewriter, node, kNeutral, [](const Match& found) {
    return found.numberRank() <= std::max(rankOf(found[x]), 0) ? found[x] : nullptr;
  });
}

}  // namespace plateau
