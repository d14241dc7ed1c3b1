#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/tensor.h"

namespace plateau {

// One input as the caller gives it.
struct Feed {
  enum class Kind : uint8_t {
    Absent,
    ShapeOnly,  // For estimates. The type is not checked.
    Outside,    // Request::copyFeed brings its elements in.
    InHeap,     // Read where it is, at `data`, and never written.
  };

  Kind kind = Kind::Absent;
  DataType type = DataType::Undefined;
  Shape shape;
  std::byte* data = nullptr;
};

// The caller's side of one run or estimate. Inputs and outputs go by their position in the session.
// It must give the same answers until the call ends, since a run that finds no room asks again.
class Request {
 public:
  virtual ~Request() = default;
  virtual Feed feed(int input) const = 0;
  // Writes all the elements of an Outside feed.
  virtual void copyFeed(int input, std::byte* destination) const = 0;
  // Writes `count` of them, from `first` on. Only a stream that encodes its state needs it.
  virtual void copyFeedPart(int /*input*/, int64_t /*first*/, int64_t /*count*/,
                            std::byte* /*destination*/) const {
    unsupported("this request cannot give part of a feed");
  }
  virtual bool wants(int /*output*/) const { return true; }
};

class NoFeeds : public Request {
 public:
  Feed feed(int /*input*/) const override { return {}; }
  void copyFeed(int /*input*/, std::byte* /*destination*/) const override {}
};
inline const NoFeeds kNoFeeds;

// What a run would do, found without computing it.
struct Forecast {
  struct Output {
    bool hasRank = false;
    // A bit for each axis whose size depends on data.
    uint16_t openAxes = 0;
    Shape shape;
  };

  // The least span in which it runs, inputs and outputs included.
  uint64_t runBytes = 0;
  // The nodes and inputs that make runBytes a lower bound.
  std::vector<std::string> unbounded;
  std::vector<Output> outputs;
};

// The most that the caller wants of an output. ValueInfo::kOpen leaves an axis free.
struct OutputLimit {
  int output = 0;
  Shape dims;
};

// One set of largest inputs. An input that is left out has its declared shape. There, and where a given
// dimension is ValueInfo::kOpen, an open dimension counts as 1 and makes the estimate a lower bound.
struct LargestCase {
  const Request* inputs = &kNoFeeds;
  std::vector<OutputLimit> outputs;
};

struct MemoryEstimate {
  uint64_t heapBytes = 0;
  // The same with runs in parts.
  uint64_t minHeapBytes = 0;
  uint64_t weightBytes = 0;
  uint64_t runBytes = 0;
  uint64_t streamBytes = 0;
  // Some size that data decides was counted as the most that it can be.
  bool boundsData = false;
  // What keeps the figures from being bounds. If there is any, they are lower bounds.
  std::vector<std::string> unbounded;
  // The heap for the largest inputs alone, with 1 for every size that data decides: a heap to fall back on
  // where the bound is too large to have.
  uint64_t plainHeapBytes = 0;
};

// Milliseconds from any fixed moment.
using Clock = double (*)();

// How long a call that can be resumed may go on. It stops between steps or parts, after at least one.
struct Deadline {
  Clock clock = nullptr;  // Null: until done.
  double at = 0;

  bool hasPassed() const { return clock != nullptr && clock() >= at; }
};

struct Progress {
  // It has a fraction while steps are computed in parts.
  double done = 0;
  int total = 0;
};

// Told of each operator that a profiled run executes.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // Milliseconds from any fixed moment.
  virtual double now() const = 0;
  // `bytes` is what the run held during the step. One that was computed in parts is told of once, for all of
  // them.
  virtual void afterStep(const std::string& name, const std::string& op, double milliseconds,
                         uint64_t bytes) = 0;
};

}  // namespace plateau
