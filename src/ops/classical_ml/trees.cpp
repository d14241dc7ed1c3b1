// The three tree ensembles of ai.onnx.ml, which differ in how their attributes list the nodes.
#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_map>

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

std::span<const int64_t> column(const Attributes& attributes, std::string_view name, size_t size) {
  const std::span<const int64_t> values = attributes.integers(name);
  require(values.size() == size, "the attribute '{}' has {} values where {} are needed", name, values.size(),
          size);
  return values;
}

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
    // Even a leaf looks at one.
    features_ = 1;
    if (labels_.empty()) scores_ = setup.attributes().integer("n_targets", 1);
    require(scores_ > 0 && scores_ <= limits::kElements, "it cannot have {} targets", scores_);
  }

  // Completes the branches among the first `count` nodes, which have their tests.
  void readFeatures(const Attributes& attributes, size_t count) {
    constexpr std::string_view kTracks = "nodes_missing_value_tracks_true";
    const auto features = column(attributes, "nodes_featureids", count);
    const auto tracks = column(attributes, kTracks, attributes.integers(kTracks).empty() ? 0 : count);
    for (size_t i = 0; i < count; ++i) {
      TreeNode& node = nodes_[i];
      if (node.test == kLeaf) continue;
      node.feature = checkedIndex(features[i], limits::kElements, "feature");
      features_ = std::max(features_, features[i] + 1);
      if (!tracks.empty() && tracks[i] != 0) node.test |= kMissing;
    }
  }

  void addVote(TreeNode& leaf, int64_t target, double weight) {
    votes_.push_back({weight, checkedIndex(target, scores_, "target"), leaf.position()});
    leaf.threshold = static_cast<double>(votes_.size() - 1);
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
    // Several trees descend in step, since each step has to wait for the one before it in its own tree.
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

    const std::vector<double> splits = realList(attributes, "nodes_splits");
    const std::vector<double> weights = realList(attributes, "leaf_weights");
    const size_t branches = splits.size();
    const Tensor* modes = attributes.tensor("nodes_modes");
    require(modes != nullptr && modes->count() == std::ssize(splits), "it needs a mode for each node");
    makeNodes(branches + weights.size());
    members_ = realList(attributes, "membership_values");
    members_.push_back(NAN);
    for (size_t i = 0, member = 0; i < branches; ++i) {
      TreeNode& node = nodes_[i];
      node.test = kTests[checkedIndex(modes->integerAt(i), std::size(kTests) - 1, "mode")];
      node.threshold = splits[i];
      if ((node.test & kOfSet) == 0) continue;
      require(member < members_.size(), "its membership_values have too few sets");
      node.threshold = static_cast<double>(member);
      while (!std::isnan(members_[member])) ++member;
      ++member;
    }
    for (const int side : {0, 1}) {
      const auto ids = column(attributes, side == 0 ? "nodes_falsenodeids" : "nodes_truenodeids", branches);
      const auto isLeaf = column(attributes, side == 0 ? "nodes_falseleafs" : "nodes_trueleafs", branches);
      for (size_t i = 0; i < branches; ++i) {
        nodes_[i].next[side] = isLeaf[i] != 0 ? branches + checkedIndex(ids[i], weights.size(), "leaf")
                                              : checkedIndex(ids[i], branches, "node");
      }
    }
    readFeatures(attributes, branches);
    const auto targets = column(attributes, "leaf_targetids", weights.size());
    votes_.reserve(weights.size());
    for (size_t i = 0; i < weights.size(); ++i) addVote(nodes_[branches + i], targets[i], weights[i]);
    for (const int64_t root : attributes.integers("tree_roots"))
      roots_.push_back(checkedIndex(root, branches, "root"));
    requireNoCycle();
  }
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
    Positions positions;
    readNodes(attributes, positions);
    readVotes(attributes, positions, classifies ? "class_" : "target_");
    requireNoCycle();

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
  using Positions = std::unordered_map<uint64_t, uint32_t>;

  static uint64_t keyOf(int64_t tree, int64_t node) {
    return uint64_t{checkedIndex(tree, UINT32_MAX, "tree")} << 32 | checkedIndex(node, UINT32_MAX, "node");
  }

  static uint32_t find(const Positions& positions, int64_t tree, int64_t node) {
    const auto found = positions.find(keyOf(tree, node));
    require(found != positions.end(), "tree {} has no node {}", tree, node);
    return found->second;
  }

  void readNodes(const Attributes& attributes, Positions& positions) {
    const std::span<const std::string> modes = attributes.texts("nodes_modes");
    const size_t count = modes.size();
    const std::vector<double> thresholds = realList(attributes, "nodes_values");
    require(thresholds.size() == count, "it needs a value for each node");
    const auto trees = column(attributes, "nodes_treeids", count);
    const auto ids = column(attributes, "nodes_nodeids", count);
    makeNodes(count);
    Positions seenTrees;
    for (uint32_t i = 0; i < count; ++i) {
      require(positions.try_emplace(keyOf(trees[i], ids[i]), i).second, "tree {} repeats node {}", trees[i],
              ids[i]);
      if (seenTrees.try_emplace(keyOf(trees[i], 0), i).second) roots_.push_back(i);
      const auto* name = std::ranges::find(kTestNames, modes[i]);
      require(name != std::end(kTestNames) && !name->empty(), "a node cannot have the mode '{}'", modes[i]);
      nodes_[i].test = kTests[name - kTestNames];
      if (nodes_[i].test != kLeaf) nodes_[i].threshold = thresholds[i];
    }
    for (const int side : {0, 1}) {
      const auto children = column(attributes, side == 0 ? "nodes_falsenodeids" : "nodes_truenodeids", count);
      for (size_t i = 0; i < count; ++i) {
        if (nodes_[i].test != kLeaf) nodes_[i].next[side] = find(positions, trees[i], children[i]);
      }
    }
    readFeatures(attributes, count);
  }

  void readVotes(const Attributes& attributes, const Positions& positions, const std::string& prefix) {
    const std::vector<double> weights = realList(attributes, prefix + "weights");
    const auto trees = column(attributes, prefix + "treeids", weights.size());
    const auto ids = column(attributes, prefix + "nodeids", weights.size());
    const auto targets = column(attributes, prefix + "ids", weights.size());
    votes_.reserve(weights.size());
    for (size_t i = 0; i < weights.size(); ++i) {
      TreeNode& node = nodes_[find(positions, trees[i], ids[i])];
      if (node.test == kLeaf) addVote(node, targets[i], weights[i]);
    }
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
