#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace plateau {

// `roots` and all that they depend on, each after its dependencies and otherwise in the order given.
// `addDependencies` appends a node's to the list. Fails on a cycle. Chains of any length are safe.
std::vector<Node*> dependencyOrder(
    const std::vector<Node*>& roots,
    const std::function<void(const Node&, std::vector<Node*>&)>& addDependencies);

// Puts a graph's nodes in an order in which they can run.
void sortNodes(Graph& graph);

}  // namespace plateau
