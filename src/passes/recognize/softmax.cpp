// Finds Softmax and LogSoftmax where an exporter has spelled them out, as JAX's and TensorFlow's do.
#include <optional>

#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Op ReduceMax("ReduceMax"), ReduceSum("ReduceSum"), Exp("Exp"), Log("Log");
constexpr Hole x, largest, shifted, powers, total;

constexpr auto kShifted = x - largest.is(ReduceMax(x));
constexpr auto kSoftmax = shared(powers.is(Exp(kShifted))) / total.is(ReduceSum(shared(powers)));
constexpr auto kLogSoftmax = shared(shifted.is(kShifted)) - Log(total.is(ReduceSum(Exp(shared(shifted)))));

// Nothing unless the reduction is over one axis, and keeps it.
std::optional<int64_t> onlyAxisOf(const Node& reduction) {
  if (!reduction.attributes.flag("keepdims", true)) return std::nullopt;
  const auto listed = reduction.attributes.integers("axes");
  if (listed.size() == 1) return listed[0];
  const std::optional<Shape> given = Rewriter::knownIntegers(reduction.input(1));
  return given && given->rank() == 1 ? std::optional((*given)[0]) : std::nullopt;
}

Value* emit(Rewriter& rewriter, std::string_view op, const Match& found) {
  const std::optional<int64_t> axis = onlyAxisOf(found.node(largest));
  if (!axis || axis != onlyAxisOf(found.node(total))) return nullptr;
  return rewriter.emit(op, {found[x]}, {{"axis", *axis}});
}

}  // namespace

void recognizeSoftmax(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kSoftmax, [&](const Match& found) { return emit(rewriter, "Softmax", found); });
  rewrite(rewriter, node, kLogSoftmax,
          [&](const Match& found) { return emit(rewriter, "LogSoftmax", found); });
}

}  // namespace plateau
