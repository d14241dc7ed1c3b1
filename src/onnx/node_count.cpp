#include "onnx/node_count.h"

#include <algorithm>

#include "core/limits.h"
#include "onnx/graph_fields.h"

namespace plateau::onnx {
namespace {

class NodeCounter {
 public:
  struct Count {
    int64_t nodes = 0;
    // How often each attribute of the enclosing function is used. One may hold a graph.
    std::unordered_map<std::string, int64_t> uses;
  };

  NodeCounter(FileWindow& window, const std::unordered_map<std::string, FileRange>& functions)
      : window_(window), functions_(functions) {}

  Count countNodes(FileRange message, int nodeField, int depth) {
    Count total;
    // Nesting this deep is refused when the graph is read.
    if (depth > limits::kNesting) return total;
    for (Fields field(window_, message); field.next();) {
      if (field.number() != nodeField) continue;
      const Count* callee = countCallee(field.range(), depth + 1);
      add(total.nodes, 1 + (callee != nullptr ? callee->nodes : 0));
      for (Fields part(window_, field.range()); part.next();) {
        if (part.number() == node_field::kAttribute) countAttribute(part.range(), callee, depth + 1, total);
      }
    }
    return total;
  }

 private:
  // Stops just past the limit, so that no product overflows.
  static void add(int64_t& sum, int64_t more) { sum = std::min<int64_t>(sum + more, limits::kNodes + 1); }

  // Null for a node that calls no function.
  const Count* countCallee(FileRange node, int depth) {
    const std::string key = qualifiedName(domainField(window_, node, node_field::kDomain),
                                          textField(window_, node, node_field::kOpType)) +
                            ':' + textField(window_, node, node_field::kOverload);
    const auto function = functions_.find(key);
    if (function == functions_.end()) return nullptr;
    // A function that calls itself finds this empty count, and is refused when it is read.
    const auto [entry, isNew] = counted_.try_emplace(key);
    Count& count = entry->second;
    if (isNew) count = countNodes(function->second, function_field::kNode, depth);
    return &count;
  }

  void countAttribute(FileRange message, const Count* callee, int depth, Count& total) {
    int64_t times = 1;
    if (callee != nullptr) {
      const auto uses = callee->uses.find(textField(window_, message, attribute_field::kName));
      if (uses == callee->uses.end()) return;
      times = uses->second;
    }
    for (Fields field(window_, message); field.next();) {
      if (field.number() == attribute_field::kReference) add(total.uses[field.text()], times);
      if (field.number() != attribute_field::kGraph) continue;
      const Count graph = countNodes(field.range(), graph_field::kNode, depth);
      add(total.nodes, times * graph.nodes);
      for (const auto& [name, uses] : graph.uses) add(total.uses[name], times * uses);
    }
  }

  FileWindow& window_;
  const std::unordered_map<std::string, FileRange>& functions_;
  std::unordered_map<std::string, Count> counted_;
};

}  // namespace

int64_t countExpandedNodes(FileWindow& window, const std::unordered_map<std::string, FileRange>& functions,
                           FileRange graph) {
  return NodeCounter(window, functions).countNodes(graph, graph_field::kNode, 0).nodes;
}

}  // namespace plateau::onnx
