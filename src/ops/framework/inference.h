#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ops/framework/call.h"
#include "symbolic/symbolic_tensor.h"

namespace plateau {

// One visit to an operator on behalf of many runs at once: what its outputs and scratch can be, given what
// its inputs can be. Estimates are made of these, and so is what passes know of shapes.
//
// `probe` learns all of that from the operator's own prepare, so most operators do nothing here. Those
// that override Operator::infer add what prepare cannot show: which dimensions are bound to be equal, and
// the elements of the small tensors that shapes are made from.
class Inference {
 public:
  enum class Copy : uint8_t { Never, Sometimes, Always };

  struct Input {
    bool isPresent = false;
    SymbolicTensor tensor;
    // The tensor itself if its shape and strides are the same in every run. Its data may be null.
    const Tensor* fixed = nullptr;
    // Set for a stream's state that can be taken to have room to grow.
    bool canGrow = false;
    bool canOverwrite = false;
    // A result: whether the step copies it into another layout.
    Copy copy = Copy::Never;
  };
  struct Output {
    // The caller gives the tensor's type and `plan.wanted`. In the result, `plan.reusable` has only the
    // inputs that the output can replace in every run.
    SymbolicTensor tensor;
    OutputPlan plan;
    // It is Fresh in some runs, and a view of `plan.source` in others.
    bool mayBeView = false;
  };
  // Is shown an element that prepare reads and that has no bounds. It may return a bounded stand-in.
  using Limiter = std::function<Expr(const Expr& element)>;

  // Throws InvalidInput if the operator rejects these inputs in every run.
  static Inference visit(Operator& op, std::vector<Input> inputs, std::vector<Output> outputs,
                         bool wantsElements, Limiter limiter = {});

  int inputCount() const { return static_cast<int>(inputs.size()); }
  bool hasInput(int index) const { return index < inputCount() && inputs[index].isPresent; }
  // Fails if it is left out.
  const SymbolicTensor& input(int index) const;
  // The elements of a small input. Fails with Limit for any other.
  Exprs elements(int input) const;
  // Whether prepare would see the same thing in every run, so that probing it once tells all.
  bool isFixed() const;

  // Calls prepare at the corners of the inputs' ranges, and fills in every result.
  void probe();
  // The same where the dimensions of output 0 are already known.
  void probe(Exprs dims);
  // The same where output 0 has `dims`, and the inputs in `broadcast` are repeated to fit it.
  void probeBroadcasting(Exprs dims, InputSet broadcast);
  // In place of `probe`, for an operator that needs no scratch and whose only output is new and contiguous.
  SymbolicTensor& freshOutput(Exprs dims);
  // Likewise for an output that views `size` neighbouring slices of input 0 along an axis.
  void viewPart(int output, int axis, const Expr& size);
  // Has `probe` use other dimensions or elements for an input: ones that are equal in any run that succeeds.
  void assumeDims(int input, Exprs dims);
  void assumeElements(int input, Exprs elements);

  // These give the outputs' elements, after `probe`. They do nothing where no shape depends on those.
  // Compute only picks them from these inputs. Views need not say so.
  void moveElements(InputSet from);
  // Each is this function of the elements in the same place of the first `count` inputs.
  void mapElements(int count, const std::function<Expr(std::span<const Expr>)>& function);

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  int64_t scratchBytes = 0;
  // False if the ranges are too wide to tell what the step does. The results then mean nothing.
  bool isDecided = true;
  bool wantsElements = false;

 private:
  void limitElements();
  bool pickElements(InputSet from);

  Operator* op_ = nullptr;
  Limiter limiter_;
};

// What a number becomes when a tensor of that type holds it.
Expr storedAs(DataType type, const Expr& number);

}  // namespace plateau
