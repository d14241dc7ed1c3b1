#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "graph/long_list.h"
#include "ops/classical_ml/forest.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// In the order of Forest::kTests.
constexpr std::string_view kTestNames[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                           "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};

// Finds a node's position from its tree and its number within that tree.
class NodeIndex {
 public:
  NodeIndex(const Attributes& attributes, size_t count) : keys_(count), order_(count) {
    readColumn(attributes, "nodes_treeids", count,
               [&](uint32_t i, int64_t tree) { keys_[i] = keyOf(tree, 0); });
    readColumn(attributes, "nodes_nodeids", count,
               [&](uint32_t i, int64_t node) { keys_[i] |= keyOf(0, node); });
    std::iota(order_.begin(), order_.end(), 0);
    if (!std::ranges::is_sorted(keys_)) {
      const auto isBefore = [&](uint32_t a, uint32_t b) { return keys_[a] < keys_[b]; };
      std::ranges::make_heap(order_, isBefore);
      std::ranges::sort_heap(order_, isBefore);
    }
    for (size_t i = 1; i < count; ++i) {
      const uint64_t key = keys_[order_[i]];
      require(key != keys_[order_[i - 1]], "tree {} repeats node {}", key >> 32, key & UINT32_MAX);
    }
  }

  uint32_t treeOf(uint32_t position) const { return static_cast<uint32_t>(keys_[position] >> 32); }

  uint32_t find(int64_t tree, int64_t node) const {
    const uint64_t key = keyOf(tree, node);
    const auto found = std::ranges::lower_bound(order_, key, {}, [&](uint32_t i) { return keys_[i]; });
    require(found != order_.end() && keys_[*found] == key, "tree {} has no node {}", tree, node);
    return *found;
  }

  // Marks each node that is the first that the file lists of its tree.
  void markRoots(std::vector<bool>& isRoot) const {
    for (size_t i = 0; i < order_.size();) {
      uint32_t first = order_[i];
      for (; i < order_.size() && treeOf(order_[i]) == treeOf(first); ++i) first = std::min(first, order_[i]);
      isRoot[first] = true;
    }
  }

 private:
  static uint64_t keyOf(int64_t tree, int64_t node) {
    return uint64_t{checkedIndex(tree, UINT32_MAX, "tree")} << 32 | checkedIndex(node, UINT32_MAX, "node");
  }

  std::vector<uint64_t> keys_;
  // The positions, sorted by key.
  std::vector<uint32_t> order_;
};

// Nodes are named by their tree and a number within it. A tree's first node is its root.
class NumberedTrees : public Forest {
 public:
  NumberedTrees(Setup& setup, bool classifies) : Forest(setup, classifies ? "classlabels_int64s" : "") {
    const Attributes& attributes = setup.attributes();
    readTransform(attributes);
    if (attributes.has("aggregate_function")) {
      setAggregate(attributes.choice("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
    }
    const std::string prefix = classifies ? "class_" : "target_";
    // What is kept is allocated before the index and after it is freed, so that the index leaves no gap.
    readTests(attributes);
    makeVotes(RealColumn(attributes, prefix + "weights"));
    std::vector<bool> isRoot(nodes_.size());
    link(attributes, prefix, isRoot);
    finishTrees();
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (isRoot[i]) roots_.push_back(i);
    }

    bases_ = realList(attributes, "base_values");
    // Exporters give a binary classifier one score, the second class's, under either class.
    isBinary_ = labels_.size() == 2 && !votes_.empty() && std::ranges::all_of(votes_, [&](const Vote& vote) {
                  return vote.target == votes_[0].target;
                });
    require(bases_.empty() || std::ssize(bases_) == scores_ || (labels_.size() == 2 && bases_.size() == 1),
            "it has {} base_values for {} scores", bases_.size(), scores_);
    if (!isBinary_) return;
    if (bases_.size() == 2) bases_ = {bases_[votes_[0].target]};
    givesProbability_ = transform_ != Transform::Logistic;
    for (Vote& vote : votes_) {
      vote.target = 0;
      givesProbability_ &= vote.weight >= 0;
    }
  }

 private:
  void readTests(const Attributes& attributes) {
    const size_t count = listSize(attributes, "nodes_modes");
    const RealColumn thresholds(attributes, "nodes_values");
    require(thresholds.size() == count, "it needs a value for each node");
    makeNodes(count);
    TreeNode* node = nodes_.data();
    forEachText(attributes, "nodes_modes", [&](std::string_view mode) {
      const auto* name = std::ranges::find(kTestNames, mode);
      require(name != std::end(kTestNames) && !name->empty(), "a node cannot have the mode '{}'", mode);
      (node++)->test = kTests[name - kTestNames];
    });
    thresholds.read([&](uint32_t i, double threshold) {
      if (nodes_[i].test != kLeaf) nodes_[i].threshold = threshold;
    });
    readFeatures(attributes, count);
  }

  // Gives the branches their children and the leaves their votes, and marks the roots.
  void link(const Attributes& attributes, const std::string& prefix, std::vector<bool>& isRoot) {
    const NodeIndex index(attributes, nodes_.size());
    for (const int side : {0, 1}) {
      readColumn(attributes, side == 0 ? "nodes_falsenodeids" : "nodes_truenodeids", nodes_.size(),
                 [&](uint32_t i, int64_t child) {
                   if (nodes_[i].test != kLeaf) nodes_[i].next[side] = index.find(index.treeOf(i), child);
                 });
    }
    // A vote's `next` first holds its tree, and then its node.
    const size_t count = votes_.size();
    readColumn(attributes, prefix + "treeids", count,
               [&](uint32_t i, int64_t tree) { votes_[i].next = checkedIndex(tree, UINT32_MAX, "tree"); });
    readColumn(attributes, prefix + "nodeids", count,
               [&](uint32_t i, int64_t node) { votes_[i].next = index.find(votes_[i].next, node); });
    uint32_t kept = 0;
    readColumn(attributes, prefix + "ids", count, [&](uint32_t i, int64_t target) {
      TreeNode& node = nodes_[votes_[i].next];
      if (node.test != kLeaf) return;
      votes_[kept].weight = votes_[i].weight;
      giveVote(node, kept++, target);
    });
    votes_.resize(kept);
    index.markRoots(isRoot);
  }

  void predict(const Batch& batch) const override {
    Forest::predict(batch);
    double* scores = batch.scores;
    for (int row = 0; row < batch.rows; ++row, scores += scores_) {
      for (size_t i = 0; i < bases_.size(); ++i) scores[i] += bases_[i];
      batch.winners[row] = isBinary_ ? splitBinary(scores, givesProbability_) : winner(scores);
    }
  }

  std::vector<double> bases_;
  bool isBinary_ = false;
  bool givesProbability_ = false;
};

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.TreeEnsembleClassifier", create<NumberedTrees, true>},
    {"ai.onnx.ml.TreeEnsembleRegressor", create<NumberedTrees, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
