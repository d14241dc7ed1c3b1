// Reads a sequence's items from where they came, as in PyTorch's exports of split, unbind and stack. That
// saves copies, and keeps estimates exact, since a dry run does not know the shapes of a sequence's items.
#include <algorithm>

#include "passes/framework/pattern.h"
#include "passes/passes.h"

namespace plateau {
namespace {

using namespace pattern;

constexpr Hole appended, earlier, item, list, splitting;
constexpr auto kAppended = shared(appended.is(Op("SequenceInsert")(earlier, item)));
constexpr auto kListed = shared(list.is(Op("SequenceConstruct")() | Op("SequenceEmpty")()));
constexpr auto kSplit = shared(splitting.is(Op("SplitToSequence")()));

// The items of a sequence that was listed or appended to in this graph. Empty if they are not known.
Rewriter::Values listedItems(const Rewriter& rewriter, Value* sequence) {
  Rewriter::Values items;
  while (const std::optional<Match> found = matchInput(rewriter, sequence, kAppended)) {
    const bool hasPosition = found->node(appended).input(2) != nullptr;
    if (hasPosition) return {};
    items.push_back((*found)[item]);
    sequence = (*found)[earlier];
  }
  const std::optional<Match> found = matchInput(rewriter, sequence, kListed);
  if (!found) return {};
  const Rewriter::Values& first = found->node(list).inputs;
  std::ranges::reverse(items);
  items.insert(items.begin(), first.begin(), first.end());
  return items;
}

Value* readFromList(Rewriter& rewriter, const Node& node) {
  Rewriter::Values items = listedItems(rewriter, node.input(0));
  if (items.empty()) return nullptr;
  const auto count = static_cast<double>(items.size());
  if (node.op == "SequenceLength") return rewriter.scalar(count, DataType::Int64);
  if (node.op == "SequenceAt") {
    const std::optional<double> position = Rewriter::knownScalar(node.input(1));
    if (!position || *position < -count || *position >= count) return nullptr;
    return items[static_cast<size_t>(*position < 0 ? *position + count : *position)];
  }
  const int64_t axis = node.attributes.integer("axis");
  if (node.attributes.flag("new_axis")) {
    for (Value*& part : items) part = rewriter.emit("Unsqueeze", {part, rewriter.integers({axis})});
  }
  return rewriter.emit("Concat", items, {{"axis", axis}});
}

Value* readFromSplit(Rewriter& rewriter, const Node& node, const Node& split) {
  if (node.op == "SequenceLength") return rewriter.emit("plateau.SplitCount", split.inputs, split.attributes);
  if (node.op != "SequenceAt") return nullptr;
  return rewriter.emit("plateau.SplitItem", {split.input(0), split.input(1), node.input(1)},
                       split.attributes);
}

}  // namespace

void bypassSequences(Rewriter& rewriter, const Node& node) {
  if (node.op != "SequenceAt" && node.op != "SequenceLength" && node.op != "ConcatFromSequence") return;
  const std::optional<Match> split = matchInput(rewriter, node.input(0), kSplit);
  Value* result =
      split ? readFromSplit(rewriter, node, split->node(splitting)) : readFromList(rewriter, node);
  if (result != nullptr) rewriter.replace(node.output(), result);
}

}  // namespace plateau
