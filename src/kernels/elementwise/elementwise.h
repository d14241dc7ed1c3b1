#pragma once

#include <cstdint>
#include <span>

#include "core/tensor.h"
#include "kernels/elementwise/activation.h"

// Elementwise work is split in two. A loop applies one function to short, dense arrays, and knows no
// shapes. runSteps cuts tensors of any strides into such arrays, and knows no functions.
namespace plateau::kernels {

enum class Function : uint8_t {
  // Of one operand.
  Activate,
  Abs,
  Neg,
  Sign,
  Reciprocal,
  Sqrt,
  Floor,
  Ceil,
  Round,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Elu,
  Selu,
  Celu,
  Softplus,
  Softsign,
  Mish,
  Shrink,
  ThresholdedRelu,
  BitwiseNot,
  // Of one operand, to bool.
  Not,
  IsNaN,
  IsInf,  // Alpha and beta say whether negative and positive infinity count.
  // Of two.
  Add,
  Sub,
  Mul,
  Div,
  Min,
  Max,
  PRelu,
  Mod,
  FMod,
  Phase,  // atan2, with either zero taken as positive.
  Pow,
  Square,  // Pow, where the exponent is known: float32 only.
  Cube,
  BitwiseAnd,
  BitwiseOr,
  BitwiseXor,
  ShiftLeft,
  ShiftRight,
  // Of two, to bool.
  And,
  Or,
  Xor,
  Equal,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
};

constexpr bool isUnary(Function function) { return function < Function::Add; }
constexpr bool givesBool(Function function) {
  return function >= Function::And || (function >= Function::Not && isUnary(function));
}

struct ElementStep;

// `out` may be one of the operands, if its elements have the same size.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int count,
                             const ElementStep& step);

struct ElementStep {
  ElementLoop loop = nullptr;
  Function function = Function::Activate;
  // Positions among the inputs followed by the results of earlier steps.
  uint8_t a = 0;
  uint8_t b = 1;
  uint8_t c = 2;
  // Holds alpha and beta for any function that has them. Only Function::Activate looks at the kind.
  Activation parameters;
};

inline constexpr int kMostSteps = 8;
inline constexpr int kMostStepInputs = kMostSteps + 1;

// Runs the steps in one pass over memory. The last step writes `output`, which must not be empty and must
// have no gaps, with its axes in any order. The inputs broadcast to its shape, and an input with the same
// shape and strides may share its memory. If the first input and the output are both float32, strips are
// sized for 4-byte elements, so no other value may have larger ones.
void runSteps(std::span<const ElementStep> steps, std::span<const Tensor* const> inputs,
              const Tensor& output);

// For float32, float64, int64 and uint64, and bool for Not.
ElementLoop unaryLoop(Function function, DataType type);
// The float32 loops of unaryLoop.
ElementLoop vectorUnaryLoop(Function function);
// For float32, float64, int32, int64 and uint64; bool for logic and Equal; strings for Equal. Integer
// arithmetic wraps, and division by zero gives zero.
ElementLoop binaryLoop(Function function, DataType type);
// The base is float32, float64, int32 or int64; the exponent is float32, float64, int64 or uint64.
ElementLoop powerLoop(DataType base, DataType exponent);
// a ? b : c.
ElementLoop selectLoop(int elementBytes);
// One or two steps between different types of whole bytes, strings apart. Returns how many.
int conversionSteps(DataType from, DataType to, std::span<ElementStep, 2> steps);

}  // namespace plateau::kernels
