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
  // Float16 or Int8 keeps key-value caches in that form. Float32 leaves them as the model has them.
  DataType cache = DataType::Float32;
};

// Inputs of a session that stay in the heap from step to step. Any call may throw Error.
class Stream {
 public:
  struct Held {
    int input = 0;
    int output = -1;  // -1 for a fixed feed.
    // Has the strides of `capacity`, so it grows without moving. A cache's type may be encoded.
    Tensor tensor;
    Shape capacity;
    // The axis that counts tokens, or -1 for state of a fixed size.
    int lengthAxis = -1;
    // What a reset goes back to. Without data it stands for zeros.
    Tensor initial;
    // In a stream that is only described: the elements of a small fixed feed, which may decide a shape.
    std::byte* standIn = nullptr;
  };

  Stream(Session& session, const StreamSpec& spec);
  Stream(Stream&&) noexcept = default;
  ~Stream();
  // Only the shapes, for an estimate.
  static Stream describe(Session& session, const StreamSpec& spec);

  // State that is Absent in `values` goes back to how it began. All or nothing.
  void reset(const Request& values);
  // How many tokens the state that grows holds, or 0 if there is none. Where its parts differ, the least.
  int64_t length() const;
  // Drops all tokens from `length` on. Fails if the stream also has state that cannot go back.
  void rewind(int64_t length);

  // A paused step may have overwritten parts of the state. Between these calls, it is as the step found it.
  void beginSnapshot();
  void endSnapshot();
  // Some whole rows of an encoded state, from element `first` on, in the model's type. Valid until the next
  // call.
  Tensor decodePart(int index, int64_t first) const;
  // State in the spec's order, then the fixed feeds.
  const std::vector<Held>& held() const { return held_; }
  // Null for an input that the caller feeds, and for an output that is not state.
  const Held* heldInput(int input) const { return byInput_[input] >= 0 ? &held_[byInput_[input]] : nullptr; }
  const Held* stateOutput(int output) const {
    return byOutput_[output] >= 0 ? &held_[byOutput_[output]] : nullptr;
  }
  // For a stream that is only described: has an estimate take that state to have this shape.
  void assumeShape(int input, const Shape& shape) { held_[byInput_[input]].tensor.shape = shape; }
  uint64_t heldBytes() const { return bytes_; }

 private:
  friend class Session;

  explicit Stream(Session& session) : session_(&session) {}
  void measure(const StreamSpec& spec);
  void addHeld(const StreamSpec& spec, int input, int output, const Forecast& probe);
  Forecast probeGrowth(const StreamSpec& spec) const;
  void assign(Held& held, const Request& values);
  bool isStepping() const;
  // Takes back what a paused step has done to the state. That step must not go on.
  void abandonStep();

  Session* session_;
  std::vector<Held> held_;
  std::vector<int> byInput_;
  std::vector<int> byOutput_;
  std::vector<std::vector<std::byte>> standIns_;
  uint64_t bytes_ = 0;
  MovableAllocation storage_;
};

}  // namespace plateau
