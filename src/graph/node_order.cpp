#include "graph/node_order.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"

namespace plateau {

std::vector<Node*> dependencyOrder(
    const std::vector<Node*>& roots,
    const std::function<void(const Node&, std::vector<Node*>&)>& addDependencies) {
  enum class Mark : uint8_t { New, Open, Placed };
  std::unordered_map<const Node*, Mark> marks;
  std::vector<Node*> order;
  // A null stands above each open node, and below its dependencies.
  std::vector<Node*> pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    Node* node = pending.back();
    if (node == nullptr) {
      pending.pop_back();
      marks[order.emplace_back(pending.back())] = Mark::Placed;
      pending.pop_back();
      continue;
    }
    Mark& mark = marks[node];
    if (mark == Mark::Open)
      fail(ErrorCode::InvalidModel, "the graph has a cycle through node '{}'", node->name);
    if (mark == Mark::Placed) {
      pending.pop_back();
      continue;
    }
    mark = Mark::Open;
    pending.push_back(nullptr);
    const auto first = std::ssize(pending);
    addDependencies(*node, pending);
    std::reverse(pending.begin() + first, pending.end());
  }
  return order;
}

void sortNodes(Graph& graph) {
  graph.nodes = dependencyOrder(graph.nodes, [&](const Node& node, std::vector<Node*>& dependencies) {
    forEachRead(node, [&](Value* value) {
      if (value->producer != nullptr && value->producer->graph == &graph)
        dependencies.push_back(value->producer);
    });
  });
}

}  // namespace plateau
