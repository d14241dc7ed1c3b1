#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/request.h"
#include "symbolic/symbolic_tensor.h"

// What a dry run is told, and what it finds out.
namespace plateau {

struct Step;
struct Trace;

// A size that only data can tell, by where it first arises.
struct DataSize {
  const Step* step = nullptr;
  int place = 0;
  // What it can be.
  Expr size;
};

struct Premises {
  // What to do about a size, a branch or a number of trips that data decides.
  enum class Data : uint8_t {
    Skip,   // Leave out all that depends on it. The result is a lower bound, and nothing is allocated.
    Guess,  // Count a size as 1.
    Bound,  // Count the most that it can be, or guess where there is no most.
  };
  struct Input {
    // Empty where they are simply the feed's.
    Exprs dims;
    // A bit for each axis that the caller left open, and that the feed has as 1.
    uint16_t openAxes = 0;
  };

  Data data = Data::Bound;
  // By input, or empty. The feeds and the state must have the largest shapes that these allow.
  std::span<const Input> inputs;
  std::span<const DataSize> limits;
  // Take it that a step which would outgrow a stream's state fails, and so need not be counted.
  bool trustsCapacity = true;
  // For a check before every run: compute only what is tiny, and follow loops only a short way.
  bool isQuick = false;
  // With Data::Skip: end at the first step that is left out.
  bool stopsEarly = false;
  // Where to record the main routine, if anywhere.
  Trace* trace = nullptr;
};

struct Findings {
  // Its `unbounded` names the causes, not the steps that only suffer from them.
  Forecast forecast;
  // The least of each output's dimensions, or none where its rank is unknown.
  std::vector<Shape> leastOutputs;
  // Something was skipped or guessed, so `forecast.runBytes` may not be enough.
  bool isPartial = false;
  // If so, how many of the main routine's steps a live run must take to know more.
  size_t knownSteps = SIZE_MAX;
  // The largest value that a step of the main routine gives.
  uint64_t largestBytes = 0;
  // Some size was given the most that data could make it.
  bool boundsData = false;
  // Those outside loops, which are the ones that a premise can limit.
  std::vector<DataSize> dataSizes;
  // The variables whose ranges were too wide for some step.
  Expr::Sources undecided = 0;
  // `trustsCapacity` was relied on, but the model cuts its state back before it is stored.
  bool misplacedTrust = false;
  // How many steps were inferred, as a measure of time.
  int64_t work = 0;
};

}  // namespace plateau
