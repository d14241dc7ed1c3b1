// Reads a sequence's items from where they came, as in PyTorch's exports of split, unbind and stack. That
// saves copies, and keeps estimates exact: they cannot see inside a sequence.
#include <algorithm>

#include "passes/passes.h"

namespace plateau {
namespace {

// The items of a sequence that was listed or appended to in this graph. Empty if they are not known.
Rewriter::Values listedItems(const Rewriter& rewriter, const Value* sequence) {
  Rewriter::Values items;
  const Node* maker = rewriter.producer(sequence);
  for (; maker != nullptr && maker->op == "SequenceInsert" && maker->input(2) == nullptr;
       maker = rewriter.producer(maker->input(0))) {
    items.push_back(maker->input(1));
  }
  if (maker == nullptr || (maker->op != "SequenceConstruct" && maker->op != "SequenceEmpty")) return {};
  std::ranges::reverse(items);
  items.insert(items.begin(), maker->inputs.begin(), maker->inputs.end());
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
    for (Value*& item : items) item = rewriter.emit("Unsqueeze", {item, rewriter.integers({axis})});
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
  const Node* split = rewriter.producer(node.input(0), "SplitToSequence");
  Value* result = split != nullptr ? readFromSplit(rewriter, node, *split) : readFromList(rewriter, node);
  if (result != nullptr) rewriter.replace(node.output(), result);
}

}  // namespace plateau
