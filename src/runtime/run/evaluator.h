#pragma once

#include <utility>

#include "runtime/run/run_edges.h"
#include "runtime/run/slot_table.h"
#include "runtime/run/step_runner.h"
#include "runtime/run/subgraph_edges.h"

namespace plateau {

// The parts that live and dry runs share. Each kind of run only decides which step comes next, so a dry
// run's accounts are a live run's.
class Evaluator {
 public:
  // The program's result at that position, once the run has finished.
  const Slot& result(int index) const { return slots_.result(index); }
  // The program's input at that position, until the first step.
  const Slot& input(size_t index) const { return slots_[program_.main.inputs[index]]; }
  const RunInputs& inputs() const { return edges_.inputs(); }
  uint64_t peakBytes() const { return slots_.region().peakBytes(); }
  // Frees everything, wherever the run stands.
  void end() { slots_.clearAll(); }

 protected:
  // `memory` is the heap for a live run, and a small reserve for a dry one.
  template <typename Memory>
  Evaluator(const Program& program, Memory&& memory, const Files* files)
      : program_(program),
        slots_(program, std::forward<Memory>(memory)),
        steps_(program, slots_, files),
        edges_(program, slots_),
        subgraphs_(program, slots_) {}

  void begin(const RunInputs& inputs) {
    subgraphs_.begin();
    edges_.begin(inputs);
  }

  // In place of begin: takes on the state of a live run of the same program.
  void follow(const Evaluator& live) {
    slots_.follow(live.slots_);
    edges_.follow(live.edges_);
    subgraphs_.follow(live.subgraphs_);
  }

  const Program& program_;
  SlotTable slots_;
  StepRunner steps_;
  RunEdges edges_;
  SubgraphEdges subgraphs_;
};

}  // namespace plateau
