// The three tree ensembles of ai.onnx.ml, which differ in how their attributes list the nodes. Each
// attribute is one column of a table, and is read straight into the nodes, so a load holds little else.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "graph/long_list.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// How a feature can compare with a threshold. A branch's test is the set of outcomes that pass it.
constexpr uint8_t kBelow = 1;
constexpr uint8_t kEqual = 2;
constexpr uint8_t kAbove = 4;
constexpr uint8_t kMissing = 8;
// With this, the feature is compared with a set, and is equal if it is a member.
constexpr uint8_t kOfSet = 16;
constexpr uint8_t kLeaf = 0;
// In the order of TreeEnsemble's nodes_modes.
constexpr uint8_t kTests[] = {kBelow | kEqual, kBelow, kAbove | kEqual,
                              kAbove,          kEqual, kBelow | kAbove | kMissing,
                              kOfSet | kEqual, kLeaf};
constexpr std::string_view kTestNames[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                           "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};

constexpr uint32_t kNoVote = UINT32_MAX;

struct TreeNode {
  // A set has the position of its first member here, and a leaf that of its first vote.
  double threshold = kNoVote;
  // Where to go if the test fails, and if it passes. A leaf leads to itself.
  uint32_t next[2] = {};
  uint32_t feature = 0;
  uint8_t test = kLeaf;

  uint32_t position() const { return static_cast<uint32_t>(threshold); }
};

struct Vote {
  double weight;
  uint32_t target;
  uint32_t next;
};

void requireSize(std::string_view name, size_t found, size_t needed) {
  require(found == needed, "the attribute '{}' has {} values where {} are needed", name, found, needed);
}

// Calls `visit` with each position and value of a column of `size` integers.
void readColumn(const Attributes& attributes, std::string_view name, size_t size,
                const std::function<void(uint32_t, int64_t)>& visit) {
  requireSize(name, listSize(attributes, name), size);
  uint32_t position = 0;
  forEachInteger(attributes, name, [&](int64_t value) { visit(position++, value); });
}

// A column of reals: a list of floats, a tensor, or else the tensor `name`_as_tensor.
class RealColumn {
 public:
  RealColumn(const Attributes& attributes, std::string name)
      : attributes_(attributes), name_(std::move(name)) {
    const Attribute* plain = attributes.find(name_);
    if (plain == nullptr || plain->tensor != nullptr)
      tensor_ = attributes.tensor(plain != nullptr ? name_ : name_ + "_as_tensor");
  }

  size_t size() const { return tensor_ != nullptr ? tensor_->count() : listSize(attributes_, name_); }
  void read(const std::function<void(uint32_t, double)>& visit) const {
    uint32_t position = 0;
    if (tensor_ == nullptr)
      return forEachReal(attributes_, name_, [&](float value) { visit(position++, value); });
    for (const size_t count = size(); position < count; ++position)
      visit(position, tensor_->realAt(position));
  }

 private:
  const Attributes& attributes_;
  std::string name_;
  const Tensor* tensor_ = nullptr;
};

uint32_t checkedIndex(int64_t index, int64_t size, const char* what) {
  require(index >= 0 && index < size, "the {} {} is out of range", what, index);
  return static_cast<uint32_t>(index);
}

class Forest : public Predictor {
 protected:
  // Numbered as in TreeEnsemble.
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  Forest(Setup& setup, std::string_view integerLabels) : Predictor(setup, integerLabels) {
    // How often each node is reached is a hint for laying the tree out.
    setup.ignoreAttributes({"nodes_hitrates", "nodes_hitrates_as_tensor"});
    allowsMoreFeatures_ = true;
    // `descend` reads feature 0 even at a leaf, so there must be one.
    features_ = 1;
    if (labels_.empty()) scores_ = setup.attributes().integer("n_targets", 1);
    require(scores_ > 0 && scores_ <= limits::kElements, "it cannot have {} targets", scores_);
  }

  // Completes the branches among the first `count` nodes, which have their tests.
  void readFeatures(const Attributes& attributes, size_t count) {
    constexpr std::string_view kTracks = "nodes_missing_value_tracks_true";
    readColumn(attributes, "nodes_featureids", count, [&](uint32_t i, int64_t feature) {
      if (nodes_[i].test == kLeaf) return;
      nodes_[i].feature = checkedIndex(feature, limits::kElements, "feature");
      features_ = std::max(features_, feature + 1);
    });
    readColumn(attributes, kTracks, listSize(attributes, kTracks) == 0 ? 0 : count,
               [&](uint32_t i, int64_t tracks) {
                 if (nodes_[i].test != kLeaf && tracks != 0) nodes_[i].test |= kMissing;
               });
  }

  // Makes votes that have only their weights.
  void makeVotes(const RealColumn& weights) {
    votes_ = std::vector<Vote>(weights.size());
    weights.read([&](uint32_t i, double weight) { votes_[i].weight = weight; });
  }

  // Puts a vote at the front of a leaf's chain of them.
  void giveVote(TreeNode& leaf, uint32_t vote, int64_t target) {
    votes_[vote].target = checkedIndex(target, scores_, "target");
    votes_[vote].next = leaf.position();
    leaf.threshold = vote;
  }

  void makeNodes(size_t count) {
    nodes_ = std::vector<TreeNode>(count);
    for (uint32_t i = 0; i < count; ++i) nodes_[i].next[0] = i;
  }

  // Takes away nodes that have no parent left. Any that remain are on a cycle or under one.
  void requireNoCycle() const {
    std::vector<uint32_t> parents(nodes_.size());
    for (const TreeNode& node : nodes_) {
      if (node.test == kLeaf) continue;
      for (const uint32_t child : node.next) ++parents[child];
    }
    std::vector<uint32_t> taken;
    taken.reserve(nodes_.size());
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (parents[i] == 0) taken.push_back(i);
    }
    for (size_t i = 0; i < taken.size(); ++i) {
      const TreeNode& node = nodes_[taken[i]];
      if (node.test == kLeaf) continue;
      for (const uint32_t child : node.next) {
        if (--parents[child] == 0) taken.push_back(child);
      }
    }
    require(taken.size() == nodes_.size(), "one of its trees has a cycle");
  }

  // `hasVote` starts at zero, and is needed for Min and Max.
  size_t predict(const double* features, double* scores, double* hasVote) const override {
    // Within one tree each node waits for its parent's load, so several trees are walked side by side.
    constexpr size_t kTogether = 8;
    for (size_t first = 0; first < roots_.size(); first += kTogether) {
      const size_t count = std::min(kTogether, roots_.size() - first);
      const TreeNode* at[kTogether];
      for (size_t i = 0; i < count; ++i) at[i] = &nodes_[roots_[first + i]];
      for (uint8_t tests = kEqual; tests != kLeaf;) {
        tests = kLeaf;
        for (size_t i = 0; i < count; ++i) {
          at[i] = descend(*at[i], features);
          tests |= at[i]->test;
        }
      }
      for (size_t i = 0; i < count; ++i) countVotes(*at[i], scores, hasVote);
    }
    if (aggregate_ == Aggregate::Average && !roots_.empty()) {
      for (int64_t i = 0; i < scores_; ++i) scores[i] /= static_cast<double>(roots_.size());
    }
    return 0;
  }

  void setAggregate(int64_t aggregate) {
    aggregate_ = static_cast<Aggregate>(checkedIndex(aggregate, 4, "aggregate_function"));
    if (aggregate_ >= Aggregate::Min) work_ = scores_;
  }

  std::vector<TreeNode> nodes_;
  std::vector<uint32_t> roots_;
  std::vector<Vote> votes_;
  // Each set ends with a NaN.
  std::vector<double> members_;

 private:
  const TreeNode* descend(const TreeNode& node, const double* features) const {
    const double x = features[node.feature];
    const double threshold = (node.test & kOfSet) != 0 ? findMember(node.position(), x) : node.threshold;
    const int outcome = (x < threshold ? kBelow : 0) | (x == threshold ? kEqual : 0) |
                        (x > threshold ? kAbove : 0) | (std::isnan(x) ? kMissing : 0);
    return &nodes_[node.next[(node.test & outcome) != 0 ? 1 : 0]];
  }

  void countVotes(const TreeNode& leaf, double* scores, double* hasVote) const {
    for (uint32_t at = leaf.position(); at != kNoVote; at = votes_[at].next) {
      const Vote& vote = votes_[at];
      double& score = scores[vote.target];
      if (aggregate_ < Aggregate::Min) {
        score += vote.weight;
      } else if (hasVote[vote.target]++ == 0 || (vote.weight < score) == (aggregate_ == Aggregate::Min)) {
        score = vote.weight;
      }
    }
  }

  // `x` if it is in the set, and otherwise NaN.
  double findMember(size_t at, double x) const {
    while (!std::isnan(members_[at]) && members_[at] != x) ++at;
    return members_[at];
  }

  Aggregate aggregate_ = Aggregate::Sum;
};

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
    requireNoCycle();
  }
};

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
    requireNoCycle();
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

  size_t predict(const double* features, double* scores, double* work) const override {
    Forest::predict(features, scores, work);
    for (size_t i = 0; i < bases_.size(); ++i) scores[i] += bases_[i];
    return isBinary_ ? splitBinary(scores, givesProbability_) : winner(scores);
  }

  std::vector<double> bases_;
  bool isBinary_ = false;
  bool givesProbability_ = false;
};

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", create<TreeEnsemble>},
    {"ai.onnx.ml.TreeEnsembleClassifier", create<NumberedTrees, true>},
    {"ai.onnx.ml.TreeEnsembleRegressor", create<NumberedTrees, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
