#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/error.h"
#include "ops/framework/call.h"
#include "ops/framework/setup.h"

namespace plateau {

class Cut;
class Inference;

// One node's work, in three stages:
//   the constructor, at load, takes a Setup: it checks attributes and types, and may allocate;
//   prepare, at every run and every estimate, checks shapes and says what the outputs and scratch are;
//   compute fills them in.
// Neither of the last two may allocate. Compute directly follows its own prepare, so prepare may leave sizes
// and strides in members for compute to use. No other state may last from one run to the next.
class Operator {
 public:
  virtual ~Operator() = default;
  virtual void prepare(Prepare& call) = 0;
  // Not called when every output is a view or empty.
  virtual void compute(Compute& /*call*/) {}
  // What prepare would say over whole ranges of inputs: see Inference. By default that is learnt from prepare
  // itself, which relies on one promise. As an input's dimension grows, or an element that prepare reads,
  // each size that it gives moves in one direction only, and its scratch does not peak midway.
  virtual void infer(Inference& call);
  // Lets a run compute the outputs in parts: says which rows of each input a row of them needs. False if they
  // cannot be cut along that axis. A part is prepared and computed like any call, on just those rows, and an
  // operator that needs to know where they lie asks Prepare::part.
  virtual bool reach(Cut& /*cut*/) { return false; }

  Traits traits;
};

// An operator that never runs, because a pass always replaces it with others. Its constructor only checks the
// node and declares the output types.
class LoweredOperator : public Operator {
 public:
  void prepare(Prepare& /*call*/) final { unsupported("this form of the operator is not supported"); }

 protected:
  explicit LoweredOperator(Setup& setup) { setup.neverFold(); }
};

}  // namespace plateau
