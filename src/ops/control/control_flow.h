#pragma once

#include <cstdint>
#include <vector>

#include "ops/framework/operator.h"

namespace plateau {

// If, Loop or Scan. The runtime executes their subgraphs itself, so this only describes the node.
class ControlFlow : public LoweredOperator {
 public:
  enum class Kind : uint8_t { If, Loop, Scan };

  struct Direction {
    int64_t axis = 0;
    bool reversed = false;
  };
  struct ScanOutput : Direction {
    // The declared shape of one trip's result, for when the loop runs no trips.
    Shape declaredShape;
  };

  ControlFlow(Setup& setup, Kind kind);

  // Null for any other node.
  static const ControlFlow* of(const Node& node);
  // Gives a node's subgraphs their input types, which must be known before their nodes' are.
  static void typeSubgraphInputs(const Node& node);

  // A Loop's inputs start with the trip count and the condition, and its body's results with the condition.
  int firstCarriedInput() const { return kind == Kind::Loop ? 2 : 0; }
  int firstCarriedResult() const { return kind == Kind::Loop ? 1 : 0; }

  Kind kind;
  int carriedCount = 0;
  std::vector<Direction> scanInputs;
  std::vector<ScanOutput> scanOutputs;

 private:
  void describeIf(Setup& setup);
  void describeLoop(Setup& setup);
};

}  // namespace plateau
