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
  // Where a derivation must write the constant, or null if it is only a step on the way.
  virtual Slot* homeOf(const Value& constant) = 0;
};

std::unique_ptr<Program> buildProgram(const Model& model, const Graph& graph, ConstantSlots& constants);

}  // namespace plateau
