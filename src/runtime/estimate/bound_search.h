#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/estimate/dry_run.h"
#include "runtime/run/stream.h"

namespace plateau {

// Finds the room that every run needs whose inputs are no larger than given ones.
//
// Each open dimension is a variable from 0 up to its given size. One dry run over those ranges gives a bound
// that holds, but it may be loose, since it counts a copy wherever some input needs one. So the ranges are
// cut into pieces, the worst first, until the bound is near what a real input is known to need.
class BoundSearch {
 public:
  struct Result {
    uint64_t runBytes = 0;
    // What the largest inputs need if every size that data decides is 1.
    uint64_t plainBytes = 0;
    bool boundsData = false;
    // If there are any, runBytes is only a lower bound.
    std::vector<std::string> unbounded;
  };

  // With a stream, the search changes the shapes of its state.
  BoundSearch(DryRun& dry, const Program& program, std::span<const ValueInfo> declared,
              const LargestCase& largest, Stream* stream);

  Result run();
  // After that: the same for runs in parts, given what `run` found.
  uint64_t leastBytes(const Result& whole);
  // Only the first part of `run`: throws if the model rejects the largest inputs.
  void check() { evaluateLargest(whole_); }

 private:
  class Feeds;
  struct Range {
    int64_t least;
    int64_t most;
  };
  // A range for each variable.
  using Box = std::vector<Range>;
  struct Piece {
    Box box;
    uint64_t bytes;
    // Why the piece has no bound of its own.
    Expr::Sources undecided = 0;
    std::vector<std::string> unbounded;
  };

  void findVariables(const Program& program);
  Findings evaluate(const Box& box, Premises::Data data = Premises::Data::Bound);
  Findings evaluateLargest(const Box& box, Premises::Data data = Premises::Data::Bound);
  void limitByOutputs(const DataSize& size);
  bool passesOutputs(Box box, int64_t size);
  std::optional<Piece> bound(Box box, uint64_t atMost);
  static int variableToCut(const Piece& piece);
  Result refine(uint64_t reached, uint64_t ceiling);

  DryRun& dry_;
  std::span<const ValueInfo> declared_;
  const LargestCase& largest_;
  Stream* stream_;
  // By input and axis: the variable that a dimension is, or -1. Empty for an input that has none.
  std::vector<Shape> variableOf_;
  // The variables of the inputs and the state, and then one for each of `limited_`.
  Box whole_;
  std::vector<DataSize> limited_;
  // Some of the variables whose limit is 1.
  std::vector<int> units_;
  bool isInParts_ = false;
  int64_t work_ = 0;
};

}  // namespace plateau
