#pragma once

#include <memory>

#include "graph/model.h"
#include "runtime/program.h"

namespace plateau {

// Where a program finds the constants that it does not make itself.
class ConstantSlots {
 public:
  virtual ~ConstantSlots() = default;
  // With `needsElements`, the constant must be in the heap when the program runs.
  virtual Slot* slotFor(const Value& constant, bool needsElements) = 0;
  // The place among the weights that a derivation writes the constant to. Null for an intermediate result,
  // which only other derivations read.
  virtual Slot* homeOf(const Value& constant) = 0;
};

std::unique_ptr<Program> buildProgram(const Model& model, const Graph& graph, ConstantSlots& constants);

}  // namespace plateau
