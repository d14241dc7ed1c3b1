#include "ops/classical_ml/forest.h"

#include <algorithm>
#include <cmath>

#include "graph/long_list.h"

namespace plateau {
namespace {

// Within one tree each node waits for its parent's load, so this many trees are walked side by side.
constexpr size_t kTogether = 8;

}  // namespace

Forest::Forest(Setup& setup, std::string_view integerLabels) : Predictor(setup, integerLabels) {
  // How often each node is reached is a hint for laying the tree out.
  setup.ignoreAttributes({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  allowsMoreFeatures_ = true;
  // A walk reads feature 0 even at a leaf, so there must be one.
  features_ = 1;
  if (labels_.empty()) scores_ = setup.attributes().integer("n_targets", 1);
  require(scores_ > 0 && scores_ <= limits::kElements, "it cannot have {} targets", scores_);
}

void Forest::readFeatures(const Attributes& attributes, size_t count) {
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

void Forest::makeVotes(const RealColumn& weights) {
  votes_ = std::vector<Vote>(weights.size());
  weights.read([&](uint32_t i, double weight) { votes_[i].weight = weight; });
}

void Forest::giveVote(TreeNode& leaf, uint32_t vote, int64_t target) {
  votes_[vote].target = checkedIndex(target, scores_, "target");
  votes_[vote].next = leaf.position();
  leaf.threshold = vote;
}

void Forest::makeNodes(size_t count) {
  nodes_ = std::vector<TreeNode>(count);
  for (uint32_t i = 0; i < count; ++i) nodes_[i].next[0] = nodes_[i].next[1] = i;
}

void Forest::finishTrees() {
  requireNoCycle();
  unifyTests();
  work_ = (isUnified_ ? 2 : 1) * features_ + scores_;
}

// Takes away nodes that have no parent left. Any that remain are on a cycle or under one.
void Forest::requireNoCycle() const {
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

// Most forests only ask which side of a threshold a feature is on, and that takes one comparison.
void Forest::unifyTests() {
  isUnified_ = std::ranges::all_of(nodes_, [](const TreeNode& node) {
    const int sides = node.test & (kBelow | kAbove);
    return node.test == kLeaf || ((sides == kBelow || sides == kAbove) && std::isfinite(node.threshold));
  });
  if (!isUnified_) return;
  for (TreeNode& node : nodes_) {
    if (node.test == kLeaf) continue;
    // NaN fails every comparison, so a test that it should pass is turned into its opposite.
    if ((node.test & kMissing) != 0) {
      node.test ^= kBelow | kEqual | kAbove | kMissing;
      std::swap(node.next[0], node.next[1]);
    }
    if ((node.test & kAbove) != 0) {
      node.feature += static_cast<uint32_t>(features_);
      node.threshold = -node.threshold;
    }
    if ((node.test & kEqual) == 0) node.threshold = std::nextafter(node.threshold, -HUGE_VAL);
    node.test = kBelow | kEqual;
  }
}

[[gnu::always_inline]] inline const Forest::TreeNode* Forest::descend(const TreeNode& node,
                                                                      const double* features) const {
  const double x = features[node.feature];
  const double threshold = (node.test & kOfSet) != 0 ? findMember(node.position(), x) : node.threshold;
  const int outcome = (x < threshold ? kBelow : 0) | (x == threshold ? kEqual : 0) |
                      (x > threshold ? kAbove : 0) | (std::isnan(x) ? kMissing : 0);
  return &nodes_[node.next[(node.test & outcome) != 0 ? 1 : 0]];
}

void Forest::walk(const TreeNode** at, size_t count, const double* features) const {
  for (uint8_t tests = kEqual; tests != kLeaf;) {
    tests = kLeaf;
    for (size_t i = 0; i < count; ++i) {
      at[i] = descend(*at[i], features);
      tests |= at[i]->test;
    }
  }
}

[[gnu::noinline]] void Forest::walkUnified(const TreeNode** at, const double* features) const {
  const TreeNode* nodes = nodes_.data();
  const TreeNode* held[kTogether];
#pragma unroll
  for (size_t i = 0; i < kTogether; ++i) held[i] = at[i];
  for (uint8_t tests = kEqual; tests != kLeaf;) {
    tests = kLeaf;
#pragma unroll
    for (const TreeNode*& node : held) {
      const uint32_t* next = node->next + static_cast<int>(features[node->feature] <= node->threshold);
      node = nodes + *next;
      tests |= node->test;
    }
  }
#pragma unroll
  for (size_t i = 0; i < kTogether; ++i) at[i] = held[i];
}

void Forest::predict(const Batch& batch) const {
  const Tensor& in = batch.input;
  double* features = batch.work;
  double* hasVote = features + work_ - scores_;
  for (int row = 0; row < batch.rows; ++row) {
    const int64_t first = (batch.firstRow + row) * in.shape.back();
    if (in.type == DataType::Float32) {
      std::copy_n(in.as<float>() + first, features_, features);
    } else {
      for (int64_t i = 0; i < features_; ++i) features[i] = in.realAt(first + i);
    }
    for (int64_t i = 0; isUnified_ && i < features_; ++i) features[features_ + i] = -features[i];
    if (aggregate_ >= Aggregate::Min) std::fill_n(hasVote, scores_, 0);
    predictRow(features, batch.scores + row * scores_, hasVote);
  }
}

void Forest::predictRow(const double* features, double* scores, double* hasVote) const {
  for (size_t first = 0; first < roots_.size(); first += kTogether) {
    const size_t count = std::min(kTogether, roots_.size() - first);
    const TreeNode* at[kTogether];
    for (size_t i = 0; i < kTogether; ++i) at[i] = &nodes_[roots_[first + std::min(i, count - 1)]];
    if (isUnified_) {
      walkUnified(at, features);
    } else {
      walk(at, count, features);
    }
    for (size_t i = 0; i < count; ++i) countVotes(*at[i], scores, hasVote);
  }
  if (aggregate_ == Aggregate::Average && !roots_.empty()) {
    for (int64_t i = 0; i < scores_; ++i) scores[i] /= static_cast<double>(roots_.size());
  }
}

void Forest::setAggregate(int64_t aggregate) {
  aggregate_ = static_cast<Aggregate>(checkedIndex(aggregate, 4, "aggregate_function"));
}

[[gnu::always_inline]] inline void Forest::countVotes(const TreeNode& leaf, double* scores,
                                                      double* hasVote) const {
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

double Forest::findMember(size_t at, double x) const {
  while (!std::isnan(members_[at]) && members_[at] != x) ++at;
  return members_[at];
}

}  // namespace plateau
