// A Pad with zeros before a convolution becomes its own padding.
#include "passes/framework/pattern.h"
#include "passes/lower/fused_node.h"
#include "passes/passes.h"

namespace plateau::fused {
namespace {

using namespace pattern;

constexpr Hole x, padded;
constexpr auto kPaddedConv = Op(kConv)(shared(padded.is(Op("Pad")(x))));

// Empty unless the node pads every axis by a known amount, with zeros.
std::span<const int64_t> zeroPads(const Node& pad) {
  if (pad.attributes.text("mode", "constant") != "constant" || pad.input(3) != nullptr) return {};
  if (pad.input(1) == nullptr)
    return pad.attributes.real("value", 0) == 0 ? pad.attributes.integers("pads")
                                                : std::span<const int64_t>();
  const Tensor* pads = pad.input(1)->known();
  if (pads == nullptr || pads->type != DataType::Int64 || pads->rank() != 1) return {};
  if (pad.input(2) != nullptr && Rewriter::knownScalar(pad.input(2)) != 0.0) return {};
  return {pads->as<int64_t>(), static_cast<size_t>(pads->count())};
}

Value* emitWithPadding(Rewriter& rewriter, const Node& node, const Match& found) {
  if (node.attributes.flag("transposed") || node.attributes.text("auto_pad", "NOTSET") != "NOTSET")
    return nullptr;
  const std::span<const int64_t> extra = zeroPads(found.node(padded));
  const std::span<const int64_t> own = node.attributes.integers("pads");
  const size_t rank = extra.size() / 2;
  if (rank < 3 || extra.size() % 2 != 0 || (!own.empty() && own.size() != extra.size() - 4)) return nullptr;
  std::vector<int64_t> pads;
  for (size_t i = 0; i < extra.size(); ++i) {
    const bool isSpatial = i % rank >= 2;
    if (extra[i] < 0 || extra[i] > (isSpatial ? INT16_MAX : 0)) return nullptr;
    if (!isSpatial) continue;
    const int64_t present = own.empty() ? 0 : own[pads.size()];
    if (present < 0 || present > INT16_MAX) return nullptr;
    pads.push_back(present + extra[i]);
  }
  Draft conv(node);
  conv.inputs[kData] = found[x];
  conv.attributes.set({"pads", pads});
  return conv.emit(rewriter);
}

}  // namespace

void fuseConvPadding(Rewriter& rewriter, const Node& node) {
  rewrite(rewriter, node, kPaddedConv,
          [&](const Match& found) { return emitWithPadding(rewriter, node, found); });
}

}  // namespace plateau::fused
