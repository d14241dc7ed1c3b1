#pragma once

#include <vector>

#include "ops/classical_ml/attribute_columns.h"
#include "ops/classical_ml/predictor.h"

namespace plateau {

// What the tree ensembles share: the nodes, and the walk from the roots to the votes. They differ in how
// their attributes list the nodes.
class Forest : public Predictor {
 protected:
  // How a feature can compare with a threshold. A branch's test is the set of outcomes that pass it.
  static constexpr uint8_t kBelow = 1;
  static constexpr uint8_t kEqual = 2;
  static constexpr uint8_t kAbove = 4;
  static constexpr uint8_t kMissing = 8;
  // With this, the feature is compared with a set, and is equal if it is a member.
  static constexpr uint8_t kOfSet = 16;
  static constexpr uint8_t kLeaf = 0;
  // In the order of TreeEnsemble's nodes_modes.
  static constexpr uint8_t kTests[] = {kBelow | kEqual, kBelow, kAbove | kEqual,
                                       kAbove,          kEqual, kBelow | kAbove | kMissing,
                                       kOfSet | kEqual, kLeaf};

  static constexpr uint32_t kNoVote = UINT32_MAX;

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

  Forest(Setup& setup, std::string_view integerLabels);

  void makeNodes(size_t count);
  // Completes the branches among the first `count` nodes, which have their tests.
  void readFeatures(const Attributes& attributes, size_t count);
  // Makes votes that have only their weights.
  void makeVotes(const RealColumn& weights);
  // Puts a vote at the front of a leaf's chain of them.
  void giveVote(TreeNode& leaf, uint32_t vote, int64_t target);
  void setAggregate(int64_t aggregate);
  // For once every node has its test and its children.
  void finishTrees();

  void predict(const Batch& batch) const override;

  std::vector<TreeNode> nodes_;
  std::vector<uint32_t> roots_;
  std::vector<Vote> votes_;
  // Each set ends with a NaN.
  std::vector<double> members_;

 private:
  // Numbered as in TreeEnsemble.
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  void requireNoCycle() const;
  void unifyTests();

  // `hasVote` starts at zero, and is needed for Min and Max.
  void predictRow(const double* features, double* scores, double* hasVote) const;
  const TreeNode* descend(const TreeNode& node, const double* features) const;
  // These take several nodes down to their leaves.
  void walk(const TreeNode** at, size_t count, const double* features) const;
  void walkUnified(const TreeNode** at, const double* features) const;
  void countVotes(const TreeNode& leaf, double* scores, double* hasVote) const;
  // `x` if it is in the set, and otherwise NaN.
  double findMember(size_t at, double x) const;

  Aggregate aggregate_ = Aggregate::Sum;
  // Every test is `feature <= threshold`, and a row's features are followed by their negatives.
  bool isUnified_ = false;
};

}  // namespace plateau
