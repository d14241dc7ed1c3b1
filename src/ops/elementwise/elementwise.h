#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/elementwise/elementwise.h"
#include "ops/framework/registry.h"

// What the elementwise operators share.
namespace plateau {

// Output 0 gets the shape that the first `inputCount` inputs broadcast to, and the memory order of the
// largest of them. Returns that shape.
Shape broadcastOutput(Prepare& call, int inputCount);

// The same for an inference, where the operator has no other inputs.
void inferBroadcast(Inference& call);

// One step over its inputs, which may have any strides and may be overwritten.
class ElementwiseOperator : public Operator {
 public:
  void prepare(Prepare& call) override;
  void infer(Inference& call) override;
  bool reach(Cut& cut) override;
  void compute(Compute& call) override;

 protected:
  ElementwiseOperator(Setup& setup, int inputCount);

  kernels::ElementStep step_;

 private:
  int inputCount_;
};

// The function and parameters of a unary or binary ONNX operator. The step's loop is left unset, as it
// depends on the type. Empty for any other operator.
std::optional<kernels::ElementStep> unaryStep(std::string_view op, const Attributes& attributes);
std::optional<kernels::ElementStep> binaryStep(std::string_view op, const Attributes& attributes);

// Registers `Op` under the `op` of every row.
template <typename Op, typename Row, size_t kRows>
constexpr std::array<OperatorEntry, kRows> entriesFor(const Row (&table)[kRows]) {
  std::array<OperatorEntry, kRows> entries{};
  for (size_t row = 0; row < kRows; ++row) entries[row] = {table[row].op, create<Op>};
  return entries;
}

// Square or Cube where the exponent allows, and otherwise Pow.
constexpr kernels::Function powerFunction(double exponent) {
  using enum kernels::Function;
  return exponent == 2 ? Square : exponent == 3 ? Cube : Pow;
}

}  // namespace plateau
