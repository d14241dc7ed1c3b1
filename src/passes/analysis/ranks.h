#pragma once

#include "graph/graph.h"

namespace plateau {

// The rank of a node's first output for every input that the node accepts, or -1. It covers the
// operators that stand before the patterns whose axes passes must understand.
int firstOutputRank(const Node& node);

}  // namespace plateau
