// The experimental operators that ONNX dropped at opset 10. Old converters, Core ML's above all, wrote them.
#include <vector>

#include "core/error.h"
#include "passes/passes.h"

namespace plateau {
namespace {

// Borders are left, top, right and bottom. A scale is the result's height and width, in place of the last
// two.
Value* emitCrop(Rewriter& rewriter, const Node& node) {
  const Shape border(node.attributes.integers("border"));
  const Shape size(node.attributes.integers("scale"));
  require(border.rank() == 4 && (size.empty() || size.rank() == 2),
          "it needs four borders, and a scale of two values or none");
  for (const Shape& list : {border, size}) {
    for (const int64_t value : list)
      require(value >= 0 && value <= limits::kElements, "it cannot crop by {}", value);
  }
  const Shape starts{border[1], border[0]};
  Shape ends;
  for (const int axis : {0, 1}) {
    const int64_t cut = border[3 - axis];
    ends.push(!size.empty() ? starts[axis] + size[axis] : cut > 0 ? -cut : INT64_MAX);
  }
  return rewriter.emit("Slice", {node.input(0), rewriter.integers(starts), rewriter.integers(ends),
                                 rewriter.integers({2, 3})});
}

Value* expand(Rewriter& rewriter, const Node& node) {
  Value* x = node.input(0);
  const auto number = [&](std::string_view name, float fallback) {
    return rewriter.scalar(node.attributes.real(name, fallback), x->type);
  };
  const auto times = [&](std::string_view name, Value* value) {
    return rewriter.emit("Mul", {value, number(name, 1)});
  };
  if (node.op == "Affine") return rewriter.emit("Add", {times("alpha", x), number("beta", 0)});
  if (node.op == "Crop") return emitCrop(rewriter, node);
  if (node.op == "DynamicSlice") return rewriter.emit("Slice", node.inputs);
  if (node.op == "ParametricSoftplus") return times("alpha", rewriter.emit("Softplus", {times("beta", x)}));
  if (node.op == "Scale") return times("scale", x);
  if (node.op == "ScaledTanh") return times("alpha", rewriter.emit("Tanh", {times("beta", x)}));
  if (node.op != "ImageScaler") return nullptr;
  const std::span<const float> given = node.attributes.reals("bias");
  if (given.empty()) return times("scale", x);
  std::vector<float> bias(given.begin(), given.end());
  Value* perChannel =
      rewriter.constant(Tensor::contiguous(DataType::Float32, {std::ssize(bias), 1, 1}, bias.data()));
  return rewriter.emit("Add", {times("scale", x), rewriter.cast(perChannel, x->type)});
}

}  // namespace

void expandExperimental(Rewriter& rewriter, const Node& node) {
  if (Value* result = expand(rewriter, node)) rewriter.replace(node.output(), result);
}

}  // namespace plateau
