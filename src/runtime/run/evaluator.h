#pragma once

#include <optional>
#include <span>
#include <vector>

#include "memory/run_region.h"
#include "ops/framework/call.h"
#include "runtime/program.h"
#include "runtime/request.h"

namespace plateau {

class Stream;

// What a run takes from its caller.
struct RunInputs {
  std::span<const ValueInfo> declared;
  const Request* request = nullptr;
  const Stream* stream = nullptr;
};

// What live and dry runs share: slots, buffers, and how one step uses them. Because both go through this
// code, a dry run's accounts are a live run's. Nothing here allocates after construction.
class Evaluator : private CallFrame {
 public:
  // The program's result at that position, once the run has finished.
  const Slot& result(int index) const { return slots_[firstResult_ + index]; }
  uint64_t peakBytes() const { return region_.peakBytes(); }
  // Frees everything, wherever the run stands.
  void end();

 protected:
  // A dry run has no span, only `reserve` for the few tensors that it computes.
  Evaluator(const Program& program, Heap& heap);
  Evaluator(const Program& program, std::span<std::byte> reserve);

  // Binds the inputs and works out which steps the wanted outputs need.
  void begin(const RunInputs& inputs);
  bool isNeeded(size_t mainStep) const { return needsAll_ || neededSteps_[mainStep]; }
  void runKernel(const Step& step);
  void releaseSlots(std::span<const int> slots);
  // Makes the wanted outputs contiguous, and checks that the stream can take its new state.
  void finish();

  void leaveBranch(const Step& step, const Routine& branch);
  // Returns the most trips to make.
  int64_t beginLoop(const Step& step);
  // Without a trip, a dry run does not know which one it is.
  void enterTrip(const Step& step, std::optional<int64_t> trip, int64_t mostTrips);
  // Returns the body's condition, if it is known.
  std::optional<bool> leaveTrip(const Step& step, int64_t trip, int64_t mostTrips);
  void endLoop(const Step& step, int64_t trips);

  Slot* slotOf(const Operand& operand) {
    return operand.slot != Operand::kNone ? &slots_[operand.slot] : operand.constant;
  }
  // The one element of a condition or a trip count, if it is known.
  static std::optional<int64_t> scalarIn(const Slot& slot);
  // A new contiguous tensor. In a dry run it has memory only `withElements`, and if it is small.
  void make(Slot& slot, DataType type, const Shape& shape, bool withElements);
  void alias(Slot& to, const Slot& from);
  void clear(Slot& slot);
  void clearRoutine(const Routine& routine);
  void clearTemporaries();
  void compact();

  const Program& program_;
  RunRegion region_;
  std::vector<Slot> slots_;
  RunInputs inputs_;
  const Files* files_ = nullptr;
  int64_t tripsLeft_ = 0;
  // What the run held during the last kernel.
  uint64_t stepBytes_ = 0;
  // A dry run's last kernel gave an output whose size depends on data.
  bool stepIsOpen_ = false;

 private:
  static int slotCount(const Program& program);
  void sizeTables();
  void bindInput(int index, Slot& slot);
  void selectSteps();
  void checkState(int input, int output);
  bool canCompute(const Step& step) const;
  void placeOutput(const Result& result, const OutputPlan& plan, bool computes);
  Slot* reusableInput(const OutputPlan& plan) const;
  void giveBuffer(Slot& slot, uint64_t bytes, bool withElements);
  void copyInto(Slot& to, const Slot& from, const Strides& strides);
  void makeDense(Slot& slot);
  [[noreturn]] void failTripLimit() const;
  void appendScanOutput(const Step& step, int index, int64_t trip, int64_t mostTrips);

  void relayout(int input, const Strides& strides) override;
  bool claimCapacity(int input, const Shape& shape) override;
  void read(int input, uint64_t offset, std::span<std::byte> destination) const override;

  const bool isDry_;
  // After the program's own slots come its results, a copy for each input of a step, and two spares.
  int firstResult_ = 0;
  int firstCopy_ = 0;
  Slot* scratchSlot_ = nullptr;
  Slot* spareSlot_ = nullptr;
  bool hasCopies_ = false;
  bool needsAll_ = true;
  std::vector<Feed> feeds_;
  std::vector<bool> neededSteps_;
  std::vector<bool> neededSlots_;

  const Step* step_ = nullptr;
  std::vector<Slot*> inputSlots_;
  std::vector<const Tensor*> inputTensors_;
  std::vector<OutputPlan> outputPlans_;
};

}  // namespace plateau
