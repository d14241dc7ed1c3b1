#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/parts/stretch.h"

namespace plateau {

// Divides a trace into stretches and steps that stay whole. It tries every stretch, so what it finds for the
// largest inputs it finds again, or betters, for smaller ones.
class Planner {
 public:
  // Last first.
  using Plan = std::vector<Stretch::Outline>;

  // A value that is larger than this costs more time whole than in parts, which stay in the cache.
  static constexpr uint64_t kLargeBytes = uint64_t{16} << 20;

  // It plans for the trace of `stretch`, in which it tries its candidates.
  explicit Planner(Stretch& stretch);

  // The least room that is worth naming. `plan` succeeds in it, and usually in a little less.
  uint64_t leastBytes();
  // The plan that looks fastest, of those that hold no more than `room`.
  std::optional<Plan> plan(uint64_t room);

 private:
  // The best way to get to a position: before a step, before the end of the run, or after it.
  struct Arrival {
    uint64_t peakBytes = UINT64_MAX;
    double cost = 0;
    // A stretch that ends here, or none if its `way` is Trace::kNone.
    Stretch::Outline last{};
  };
  enum class Goal : uint8_t { LeastMemory, LeastTime };

  void search(Goal goal, uint64_t partBytes, uint64_t room);
  void tryStretches(const Stretch::Outline& start);
  void arrive(size_t position, const Stretch::Outline& by, uint64_t bytes, double cost);
  void enlargeParts(Stretch::Outline& outline);

  const Trace& trace_;
  Stretch& stretch_;
  std::vector<Arrival> arrivals_;
  Goal goal_ = Goal::LeastMemory;
  uint64_t room_ = 0;
};

}  // namespace plateau
