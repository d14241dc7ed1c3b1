// A ConvTranspose with a long stride and hardly any outputs, as in an inverse STFT, would leave most of the
// product's tile empty. Each position within a stride is made an output channel instead, of a ConvTranspose
// with stride 1, and those channels are then laid end to end.
#include <algorithm>

#include "kernels/products/gemm.h"
#include "passes/passes.h"

namespace plateau {
namespace {

// Shorter ones suit the kernel for thin convolutions.
constexpr int64_t kLeastStride = 16;

// Whether the result is the whole overlap of the frames, less its `pads`.
bool isPlain(const Attributes& attributes, int64_t kernel) {
  const auto isOnly = [&](std::string_view name, int64_t value) {
    return !attributes.has(name) || Shape(attributes.integers(name)) == Shape{value};
  };
  const std::span<const int64_t> pads = attributes.integers("pads");
  const bool hasPlainPads = pads.empty() || (pads.size() == 2 && pads[0] >= 0 && pads[1] >= 0);
  return hasPlainPads && isOnly("dilations", 1) && isOnly("output_padding", 0) &&
         isOnly("kernel_shape", kernel) && attributes.integer("group", 1) == 1 &&
         !attributes.has("output_shape") && attributes.text("auto_pad", "NOTSET") == "NOTSET";
}

}  // namespace

void lowerOverlapAdd(Rewriter& rewriter, const Node& node) {
  if (node.op != "ConvTranspose" || node.input(0)->type != DataType::Float32) return;
  const Shape* known = node.input(1)->constantShape();
  const std::span<const int64_t> strides = node.attributes.integers("strides");
  if (known == nullptr || known->rank() != 3 || known->count() == 0 || strides.size() != 1) return;
  const int64_t inputs = (*known)[0];
  const int64_t outputs = (*known)[1];
  const int64_t kernel = (*known)[2];
  const int64_t stride = strides[0];
  if (stride < kLeastStride || kernel % stride != 0 || outputs >= kernels::kPanelWidth) return;
  if (!isPlain(node.attributes, kernel)) return;
  Value* bias = node.input(2);
  if (bias != nullptr && (bias->constantShape() == nullptr || *bias->constantShape() != Shape{outputs}))
    return;

  const auto reshape = [&](Value* value, const Shape& shape) {
    return rewriter.emit("Reshape", {value, rewriter.integers(shape)});
  };
  // From [a, b, x, y] to [a, b, y, x].
  const auto swapLast = [&](Value* value) {
    return rewriter.emit("Transpose", {value}, {{"perm", Shape{0, 1, 3, 2}}});
  };
  const int64_t taps = kernel / stride;
  Value* weights = reshape(swapLast(reshape(node.input(1), {inputs, outputs, taps, stride})),
                           {inputs, outputs * stride, taps});
  if (bias != nullptr) {
    Value* repeated =
        rewriter.emit("Expand", {reshape(bias, {outputs, 1}), rewriter.integers({outputs, stride})});
    bias = reshape(repeated, {outputs * stride});
  }
  Value* phases = rewriter.emit("ConvTranspose", {node.input(0), weights, bias});

  // Not -1, which an empty batch would leave open.
  Value* frames = rewriter.emit("Shape", {phases}, {{"start", 2}});
  const auto endingIn = [&](Value* value, const Shape& first, Value* last) {
    return rewriter.emit("Reshape",
                         {value, rewriter.emit("Concat", {rewriter.integers(first), last}, {{"axis", 0}})});
  };
  Value* line = endingIn(swapLast(endingIn(phases, {0, outputs, stride}, frames)), {0, outputs},
                         rewriter.emit("Mul", {frames, rewriter.integers({stride})}));
  if (const std::span<const int64_t> pads = node.attributes.integers("pads");
      !pads.empty() && (pads[0] | pads[1]) != 0) {
    line = rewriter.emit("Slice",
                         {line, rewriter.integers({pads[0]}),
                          rewriter.integers({pads[1] == 0 ? INT64_MAX : -pads[1]}), rewriter.integers({2})});
  }
  rewriter.replace(node.output(), line);
}

}  // namespace plateau
