#include <cmath>

#include "graph/long_list.h"
#include "ops/classical_ml/forest.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// Branches and leaves are listed apart, and named by position.
class TreeEnsemble : public Forest {
 public:
  explicit TreeEnsemble(Setup& setup) : Forest(setup, {}) {
    const Attributes& attributes = setup.attributes();
    setup.requireTypes({0}, kFloatTypes);
    setup.outputType(0, setup.inputType(0));
    setAggregate(attributes.integer("aggregate_function", 1));
    transform_ =
        static_cast<Transform>(checkedIndex(attributes.integer("post_transform", 0), 5, "post_transform"));

    const RealColumn splits(attributes, "nodes_splits");
    const size_t branches = splits.size();
    const Tensor* modes = attributes.tensor("nodes_modes");
    require(modes != nullptr && modes->count() == std::ssize(splits), "it needs a mode for each node");
    makeVotes(RealColumn(attributes, "leaf_weights"));
    const size_t leaves = votes_.size();
    makeNodes(branches + leaves);
    members_ = realList(attributes, "membership_values");
    members_.push_back(NAN);
    size_t member = 0;
    splits.read([&](uint32_t i, double split) {
      TreeNode& node = nodes_[i];
      node.test = kTests[checkedIndex(modes->integerAt(i), std::size(kTests) - 1, "mode")];
      node.threshold = split;
      if ((node.test & kOfSet) == 0) return;
      require(member < members_.size(), "its membership_values have too few sets");
      node.threshold = static_cast<double>(member);
      while (!std::isnan(members_[member])) ++member;
      ++member;
    });
    for (const int side : {0, 1}) {
      // `next` first says whether the child is a leaf.
      readColumn(attributes, side == 0 ? "nodes_falseleafs" : "nodes_trueleafs", branches,
                 [&](uint32_t i, int64_t isLeaf) { nodes_[i].next[side] = isLeaf != 0 ? 1 : 0; });
      readColumn(attributes, side == 0 ? "nodes_falsenodeids" : "nodes_truenodeids", branches,
                 [&](uint32_t i, int64_t id) {
                   uint32_t& next = nodes_[i].next[side];
                   next = next != 0 ? branches + checkedIndex(id, leaves, "leaf")
                                    : checkedIndex(id, branches, "node");
                 });
    }
    readFeatures(attributes, branches);
    readColumn(attributes, "leaf_targetids", leaves,
               [&](uint32_t i, int64_t target) { giveVote(nodes_[branches + i], i, target); });
    forEachInteger(attributes, "tree_roots",
                   [&](int64_t root) { roots_.push_back(checkedIndex(root, branches, "root")); });
    finishTrees();
  }
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.TreeEnsemble", create<TreeEnsemble>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
