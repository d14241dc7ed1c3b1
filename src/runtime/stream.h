#pragma once

#include <vector>

#include "memory/heap.h"
#include "runtime/request.h"

namespace plateau {

class Session;

struct StreamSpec {
  struct State {
    int input;
    int output;
  };

  std::vector<State> state;
  // By input. For state: its first value, zeros if ShapeOnly, the default if Absent. For any other
  // input that is not Absent: a feed that is the same at every step.
  const Request* values = nullptr;
  // By input: the shape that state may grow to. Where Absent, its first shape.
  const Request* capacities = nullptr;
};

// Inputs of a session that stay in the heap from step to step. Any call may throw Error.
class Stream {
 public:
  struct Held {
    int input = 0;
    int output = -1;  // -1 for a fixed feed.
    // Has the strides of `capacity`, so it grows without moving.
    Tensor tensor;
    Shape capacity;
    // The shape that a reset gives zeros of, unless the spec gave elements: then a copy of those.
    Tensor initial;
  };

  Stream(Session& session, const StreamSpec& spec);
  // Only the shapes, for an estimate.
  static Stream describe(Session& session, const StreamSpec& spec);

  // State that is Absent in `values` goes back to how it began. All or nothing.
  void reset(const Request& values);
  // State in the spec's order, then the fixed feeds. A snapshot copies each tensor by its strides.
  const std::vector<Held>& held() const { return held_; }
  uint64_t heldBytes() const { return bytes_; }

 private:
  friend class Session;
  friend class StreamStep;

  explicit Stream(Session& session) : session_(&session) {}
  void measure(const StreamSpec& spec);
  Shape defaultShape(const StreamSpec& spec, const StreamSpec::State& state) const;
  void assign(Held& held, const Request& values);

  Session* session_;
  std::vector<Held> held_;
  uint64_t bytes_ = 0;
  HeapBlock block_;
};

}  // namespace plateau
