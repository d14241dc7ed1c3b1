#pragma once

#include <cstdint>
#include <initializer_list>

#include "core/error.h"
#include "ops/framework/call.h"
#include "ops/framework/setup.h"

namespace plateau {

// One node's work, in three stages:
//   the constructor, at load, takes a Setup: it checks attributes and types, and may allocate;
//   prepare, at every run and every estimate, checks shapes and says what the outputs and scratch are;
//   compute fills them in.
// Neither of the last two may allocate. Compute directly follows the prepare that it belongs to, so
// members may carry geometry from one to the other. Nothing else may last from run to run.
class Operator {
 public:
  virtual ~Operator() = default;
  virtual void prepare(Prepare& call) = 0;
  // Not called when every output is a view or empty.
  virtual void compute(Compute& /*call*/) {}

  Traits traits;
};

// An operator that a lowering pass always replaces. Its constructor only checks and gives types.
class LoweredOperator : public Operator {
 public:
  void prepare(Prepare& /*call*/) final { unsupported("this form of the operator is not supported"); }

 protected:
  explicit LoweredOperator(Setup& setup) { setup.neverFold(); }
};

}  // namespace plateau
