#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/files.h"
#include "memory/run_region.h"
#include "ops/control/control_flow.h"
#include "ops/framework/operator.h"

namespace plateau {

struct SymbolicTensor;

// Holds one value while a program runs, or one constant.
struct Slot {
  Tensor tensor;
  // Null for what the run does not own: constants, state and the caller's heap tensors.
  RunRegion::Buffer* buffer = nullptr;
  // A weight that is read straight from its file while the weights load.
  const FileRange* unread = nullptr;
  // A stream's state that can still grow where it is, up to this shape.
  const Shape* capacity = nullptr;
  // The state input whose memory this views, or -1; and whether it starts where that does.
  int state = -1;
  bool startsAtState = false;
  // A step has appended to this state, so no other may append to the same place.
  bool hasGrown = false;

  // What a dry run knows. A live run knows everything.
  bool hasShape = true;
  bool hasElements = true;
  // It stands in for a value that depends on data, so a step may reject it although a real run works.
  bool isGuess = false;
  uint16_t openAxes = 0;
  // Set where it differs from run to run: see SymbolicSlots.
  const SymbolicTensor* symbolic = nullptr;
};

struct Operand {
  static constexpr int kNone = -1;

  // A constant's slot belongs to the session's weights. With neither, the input is left out.
  Slot* constant = nullptr;
  int slot = kNone;
  // Nothing reads it after this step, and this step reads it only here.
  bool isConsumed = false;
  // For an input of the model that this step may overwrite if it is a stream's state: which undo log it has.
  int16_t undoLog = kNone;
};

struct Result {
  int slot = 0;
  DataType type = DataType::Undefined;
  bool isWanted = false;
  // The place among the weights that a derivation writes to.
  Slot* home = nullptr;
};

struct Routine;

struct Step {
  std::shared_ptr<Operator> op;
  const ControlFlow* control = nullptr;  // `op`, if it is one.
  std::vector<Operand> inputs;
  std::vector<Result> outputs;
  // The slots of this routine that the subgraphs read.
  std::vector<int> captures;
  // The slots whose last use this is.
  std::vector<int> releases;
  // An If's two branches, or a body.
  std::vector<Routine> subgraphs;
  // A shape or a branch depends on an output, so a dry run computes it if it can.
  bool decidesShapes = false;
  // A Loop whose body never ends it early, or a Scan.
  bool isCounted = false;
  std::string name;
  std::string opName;
};

// A graph's steps. Slots are reused once their value is dead; a routine and those inside it own the slots
// from firstSlot up to endSlot.
struct Routine {
  std::vector<int> inputs;
  std::vector<int> unusedInputs;
  std::vector<Step> steps;
  std::vector<Operand> results;
  int firstSlot = 0;
  int endSlot = 0;
};

struct Program {
  Routine main;
  // By input: whether a dry run has use for its elements.
  std::vector<bool> inputDecidesShapes;
  size_t mostInputs = 0;
  size_t mostOutputs = 0;
  int undoLogs = 0;
  int depth = 0;
  int64_t maxLoopTrips = 0;
};

}  // namespace plateau
