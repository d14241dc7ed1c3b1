#include "graph/graph.h"

namespace plateau {

void forEachRead(const Node& node, const std::function<void(Value*)>& visit) {
  for (Value* input : node.inputs) {
    if (input != nullptr) visit(input);
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    for (const Node* inner : attribute.graph->nodes) forEachRead(*inner, visit);
    for (Value* output : attribute.graph->outputs) visit(output);
  }
}

void forEachNode(const Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node* node : graph.nodes) {
    visit(*node);
    for (const Attribute& attribute : node->attributes) {
      if (attribute.graph != nullptr) forEachNode(*attribute.graph, visit);
    }
  }
}

}  // namespace plateau
