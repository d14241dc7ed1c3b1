#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/model.h"

namespace plateau {

// Turns a node whose inputs are all constant into constants, within a budget that keeps a small file
// from asking for a large heap or a long load.
class ConstantFolder {
 public:
  explicit ConstantFolder(Model& model);

  // Constants equal to the node's outputs, or none if it stays in the graph. A node that fails stays,
  // since it may be in a branch that never runs.
  std::vector<Value*> fold(const Node& node);

 private:
  class Frame;

  std::vector<Value*> foldAnew(const Node& node);
  bool spendOn(const Node& node, uint64_t outputBytes);
  std::vector<Value*> recordDerivation(const Node& node, const Frame& frame);

  Model& model_;
  std::unordered_map<std::string, std::vector<Value*>> results_;
  uint64_t bytesLeft_;
  uint64_t growthLeft_;
};

// Equal for nodes that give equal outputs: the same operator and attributes on the same values.
std::string recipeOf(const Node& node);

}  // namespace plateau
