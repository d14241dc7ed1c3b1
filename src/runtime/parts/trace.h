#pragma once

#include <climits>
#include <cstdint>
#include <vector>

#include "ops/framework/reach.h"

namespace plateau {

// What a dry run saw of the main routine, computed whole: all that is needed to plan a run in parts. Where
// sizes differ from run to run, it has the largest.
struct Trace {
  static constexpr int kNone = -1;
  static constexpr int kNeverFreed = INT_MAX;

  struct Value {
    DataType type = DataType::Undefined;
    Shape shape;
    // Its axes in memory, outermost first.
    uint8_t order[limits::kRank] = {};
    // The last step that reads it, and the one after which it is freed.
    int lastRead = kNone;
    int freedAfter = kNeverFreed;
    // It is dense and has its buffer to itself, so it takes the same memory when it is put together from
    // parts.
    bool standsAlone = false;
    // A result that the end of the run has to make contiguous.
    bool isCopiedAtEnd = false;
    // Where its axes start in `dimensions`.
    int firstAxis = 0;

    uint64_t bytes() const { return byteSize(type, shape.count()); }
  };

  // An input of which a part needs only some rows.
  struct Link {
    int input;
    int length;
    uint64_t rowBytes;
    Reach reach;
  };

  // One way to compute a step in parts.
  struct Way {
    int axis;
    int64_t spareRows;
    std::vector<Link> links;

    const Link* linkOf(size_t input) const;
  };

  struct Step {
    // Values, by position. kNone for a constant, an input that is left out, and an output that nothing reads.
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<int> frees;
    std::vector<Way> ways;
    InputSet readsShapeOnly;
    // No stretch may include it: it has subgraphs, or it tells the run a size that could not be known before.
    bool standsApart = false;
    // What the run holds before it, and at most during it.
    uint64_t liveBytes = 0;
    uint64_t peakBytes = 0;
    // Its outputs' buffers, unless they are views.
    uint64_t madeBytes = 0;
    uint64_t scratchBytes = 0;
    // The inputs that it copies into another layout.
    InputSet copies;
    // By input.
    std::vector<uint64_t> inputBytes;
  };

  // The program's step that steps[0] is. Positions in a trace count from it.
  size_t firstStep = 0;
  std::vector<Step> steps;
  std::vector<Value> values;
  // What the run holds at most while it makes its results contiguous, and how many of them it copies.
  uint64_t endBytes = 0;
  int copiesAtEnd = 0;

  // For each axis of each value, the *dimension* that it belongs to: axes that links join, such as a
  // network's batch or its height at every scale. A dimension is numbered as one of its axes is.
  std::vector<int> dimensions;
  // By dimension: the largest value that has it.
  std::vector<uint64_t> heaviestBytes;

  int dimensionOf(int value, int axis) const { return dimensions[values[value].firstAxis + axis]; }
  // Fills in the last two, once the steps are complete.
  void findDimensions();
  // The heap that this trace takes, and a planner over it.
  uint64_t tableBytes() const;
};

}  // namespace plateau
