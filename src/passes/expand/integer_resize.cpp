// Resize blends integers as floats, then rounds and saturates. A plain cast back would truncate, and
// wrap where a cubic overshoots.
#include <cmath>

#include "passes/passes.h"

namespace plateau {

void expandIntegerResize(Rewriter& rewriter, const Node& node) {
  if (node.op != "Resize" && node.op != "Upsample") return;
  const DataType type = node.input(0)->type;
  if (!kIntegerTypes.contains(type) || node.attributes.text("mode", "nearest") == "nearest") return;
  const DataType real = elementSize(type) <= 2 ? DataType::Float32 : DataType::Float64;
  const double span = std::ldexp(1, 8 * elementSize(type));
  const double least = kSignedTypes.contains(type) ? -span / 2 : 0;
  const double most = std::floor(std::nextafter(least + span, 0));

  Rewriter::Values inputs = node.inputs;
  inputs[0] = rewriter.cast(inputs[0], real);
  Value* rounded = rewriter.emit("Round", rewriter.emitLike(node, inputs, node.attributes));
  Value* saturated =
      rewriter.emit("Clip", {rounded, rewriter.scalar(least, real), rewriter.scalar(most, real)});
  rewriter.replace(node.output(), rewriter.cast(saturated, type));
}

}  // namespace plateau
