#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/tensor.h"
#include "ops/framework/setup.h"

namespace plateau {

struct PartRows;

// Where prepare wants one output to live.
struct OutputPlan {
  enum class Kind : uint8_t { Skipped, Fresh, View, Extension };

  Tensor* tensor = nullptr;
  bool wanted = false;
  Kind kind = Kind::Skipped;
  // A bit for each axis whose size only compute can tell.
  uint16_t openAxes = 0;
  // Data can make those larger than the size given.
  bool isUnbounded = false;
  // View and Extension: the input, and how many elements into it the output starts.
  int source = 0;
  int64_t offset = 0;
  // Fresh: the inputs that it may overwrite.
  InputSet reusable;
  // Extension: the size of its undo log, which lasts until the run ends. 0 if it only appends.
  int64_t undoBytes = 0;

  // Whether the operator and the strides let this output take that input's place.
  bool mayReplace(size_t index, const Tensor& input) const {
    return reusable.contains(index) && input.shape == tensor->shape &&
           elementSize(input.type) == elementSize(tensor->type) && input.hasStrides(tensor->strides) &&
           !kSubByteTypes.contains(input.type);
  }
};

// One visit to one operator. The planner and the constant folder implement it; operators see it
// through Prepare and Compute.
class CallFrame {
 public:
  static constexpr int kScratchAlignment = 64;

  virtual ~CallFrame() = default;
  // Points inputs[input] at a dense copy with these strides.
  virtual void relayout(int input, const Strides& strides) = 0;
  // Claims room for the input to grow to `shape` where it is.
  virtual bool claimCapacity(int /*input*/, const Shape& /*shape*/, bool /*overwrites*/) { return false; }
  virtual std::byte* undoLog(int /*input*/) const { return nullptr; }
  virtual void read(int input, uint64_t offset, std::span<std::byte> destination) const;

  // Makes inputs contiguous as the operator's traits ask, and calls its prepare.
  void prepare(Operator& op);
  bool needsCompute() const;

  std::span<const Tensor*> inputs;  // Null where left out.
  std::span<OutputPlan> outputs;    // Each with `tensor`, its type, and `wanted` filled in.
  PartRows* part = nullptr;
  int64_t scratchBytes = 0;
  std::byte* scratch = nullptr;
};

// A piece of scratch, asked for in prepare and used in compute.
template <typename T>
struct Scratch {
  int64_t offset = 0;
};

class Call {
 public:
  explicit Call(CallFrame& frame) : frame_(frame) {}

  int inputCount() const { return static_cast<int>(frame_.inputs.size()); }
  int outputCount() const { return static_cast<int>(frame_.outputs.size()); }
  bool hasInput(int index) const { return index < inputCount() && frame_.inputs[index] != nullptr; }
  // Fails if it is left out.
  const Tensor& input(int index) const;
  // Whether anything reads the output. One that is not wanted may be skipped, or made all the same.
  bool wants(int output) const { return output < outputCount() && frame_.outputs[output].wanted; }

  // The only element of an input of any number type, or fails. In prepare these need readsValues.
  int64_t integer(int input) const;
  double real(int input) const;
  // The elements of a contiguous input as a list of at most limits::kRank.
  Shape integers(int input) const;

 protected:
  CallFrame& frame_;
};

class Prepare : public Call {
 public:
  using Call::Call;

  // Null unless the call is for some rows only: see Operator::reach.
  PartRows* part() const { return frame_.part; }

  // For inputs that accept strides: has the input copied, unless it already lies so. Call these before
  // the outputs, and afterwards take the input and any pointer to elements again.
  const Tensor& requireOrder(int input, const Shape& order);
  const Tensor& requireContiguous(int input);
  const Tensor& requireChannelsLast(int input);

  // A new, dense output: contiguous, or with its axes in `order`, outermost first. Checks the shape.
  // Ignored past outputCount().
  void output(int output, const Shape& shape);
  void output(int output, const Shape& shape, const Shape& order);
  // Lets that output take the place of one of `inputs` that nothing else needs and that has the same
  // shape, strides and element size. Compute must then read each element before it writes it.
  void allowInPlace(int output, InputSet inputs);
  // An output that shares the input's elements, starting `offset` elements in.
  void view(int output, int input, const Shape& shape, const Strides& strides, int64_t offset = 0);
  // The input itself.
  void forward(int output, int input);
  // An optional that holds nothing.
  void emptyOptional(int output);
  // If the input is a stream's state with room to grow to `shape`, makes that the output and returns
  // true. The output then has the input's strides and elements: compute writes only the new ones.
  // A failed step must leave the old elements intact, so never write to them, except through an UndoLog
  // of `undoBytes`. That needs Setup::overwritesState, and is refused if anything else reads the input.
  bool extend(int output, int input, const Shape& shape, int64_t undoBytes = 0);

  // Whether the input's elements can be read here although it is not in readsValues: always in a
  // run, and sometimes in an estimate.
  bool hasValues(int input) const { return this->input(input).data != nullptr; }
  // That output's size on `axis` depends on data. The size given is the most that it can be:
  // either compute shrinks it, or this is an estimate that cannot see the values that a run would count.
  void dependsOnData(int output, int axis);
  // The same for a size that has no most, in an estimate that cannot see the values.
  void growsWithData(int output, int axis);

  // Uninitialised, aligned to 64 bytes. A larger input must never ask for less.
  template <typename T>
  Scratch<T> scratch(int64_t count) {
    return {addScratch(count, sizeof(T))};
  }

 private:
  OutputPlan* plan(int output, OutputPlan::Kind kind, const Shape& shape, const Strides& strides);
  int64_t addScratch(int64_t count, int size);
};

class Compute : public Call {
 public:
  using Call::Call;

  const Tensor& output(int index) const { return *frame_.outputs[index].tensor; }
  // Null where the input is left out.
  template <typename T>
  const T* in(int index) const {
    return hasInput(index) ? frame_.inputs[index]->as<T>() : nullptr;
  }
  // Null where prepare skipped the output.
  template <typename T>
  T* out(int index) const {
    return index < outputCount() ? output(index).as<T>() : nullptr;
  }
  template <typename T>
  T* scratch(Scratch<T> piece) const {
    return reinterpret_cast<T*>(frame_.scratch + piece.offset);
  }

  // The buffer of the UndoLog that Prepare::extend asked for.
  std::byte* undoLog(int output) const { return frame_.undoLog(frame_.outputs[output].source); }

  // Bytes of an input that is in Setup::streams. Only on the calling thread.
  void read(int input, uint64_t offset, std::span<std::byte> destination) const {
    frame_.read(input, offset, destination);
  }
  // The final shape of a contiguous output that dependsOnData, whose elements are at its start.
  void shrink(int output, const Shape& shape);
};

}  // namespace plateau
