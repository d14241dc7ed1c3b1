// Functions of one operand, an element at a time. The common ones have vector loops for float32 too.
#include <cmath>
#include <numbers>

#include "kernels/elementwise/element_loop.h"

namespace plateau::kernels {
namespace {

double clamp(double x, double low, double high) {
  const double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

double softplus(double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x))); }

double activated(const Activation& activation, double x) {
  using enum Activation::Kind;
  const double alpha = activation.alpha;
  switch (activation.kind) {
    case LeakyRelu:
      return x < 0 ? alpha * x : x;
    case HardSigmoid:
      return clamp(alpha * x + activation.beta, 0, 1);
    case HardSwish:
      return x * clamp(x / 6 + 0.5, 0, 1);
    case Sigmoid:
      return 1 / (1 + std::exp(-x));
    case Tanh:
      return std::tanh(x);
    case Silu:
      return x / (1 + std::exp(-alpha * x));
    case Gelu:
      return 0.5 * x * (1 + std::erf(x / std::numbers::sqrt2));
    case GeluTanh:
      return 0.5 * x *
             (1 + std::tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
    default:
      return clamp(x, activation.lowest(), activation.highest());
  }
}

[[gnu::noinline]] double evaluate(double x, const ElementStep& step) {
  using enum Function;
  const double alpha = step.parameters.alpha;
  const double beta = step.parameters.beta;
  switch (step.function) {
    case Abs:
      return std::fabs(x);
    case Neg:
      return -x;
    case Sign:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case Reciprocal:
      return 1 / x;
    case Sqrt:
      return std::sqrt(x);
    case Floor:
      return std::floor(x);
    case Ceil:
      return std::ceil(x);
    case Round:
      return std::nearbyint(x);
    case Exp:
      return std::exp(x);
    case Expm1:
      return std::expm1(x);
    case Log:
      return std::log(x);
    case Log1p:
      return std::log1p(x);
    case Erf:
      return std::erf(x);
    case Sin:
      return std::sin(x);
    case Cos:
      return std::cos(x);
    case Tan:
      return std::tan(x);
    case Asin:
      return std::asin(x);
    case Acos:
      return std::acos(x);
    case Atan:
      return std::atan(x);
    case Sinh:
      return std::sinh(x);
    case Cosh:
      return std::cosh(x);
    case Asinh:
      return std::asinh(x);
    case Acosh:
      return std::acosh(x);
    case Atanh:
      return std::atanh(x);
    case Elu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Selu:
      return beta * (x < 0 ? alpha * std::expm1(x) : x);
    case Celu:
      return x < 0 ? alpha * std::expm1(x / alpha) : x;
    case Softplus:
      return softplus(x);
    case Softsign:
      return x / (1 + std::fabs(x));
    case Mish:
      return x * std::tanh(softplus(x));
    case Shrink:
      return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case ThresholdedRelu:
      return x > alpha ? x : 0;
    default:
      return activated(step.parameters, x);
  }
}

template <typename T>
ElementLoop realLoop(Function function) {
  if (function == Function::IsNaN) {
    return mapOne<T, sizeof(T) == 4 ? Goal::Speed : Goal::Size>([](T x) { return std::isnan(x); });
  }
  if (function == Function::IsInf) {
    return mapOne<T>([](T x, const ElementStep& step) {
      return std::isinf(x) && (x < 0 ? step.parameters.alpha : step.parameters.beta) != 0;
    });
  }
  return mapOne<T>([](T x, const ElementStep& step) { return static_cast<T>(evaluate(x, step)); });
}

template <typename T>
ElementLoop integerLoop() {
  return mapOne<T>([](T x, const ElementStep& step) -> T {
    const auto negated = static_cast<T>(0 - static_cast<uint64_t>(x));
    switch (step.function) {
      case Function::Abs:
        return x < 0 ? negated : x;
      case Function::Neg:
        return negated;
      case Function::BitwiseNot:
        return ~x;
      case Function::Activate:  // Only Relu takes integers.
        return x < 0 ? 0 : x;
      default:
        return truncateTo<T>(evaluate(static_cast<double>(x), step));
    }
  });
}

}  // namespace

ElementLoop unaryLoop(Function function, DataType type) {
  switch (type) {
    case DataType::Float32:
      if (const ElementLoop loop = vectorUnaryLoop(function)) return loop;
      return realLoop<float>(function);
    case DataType::Float64:
      return realLoop<double>(function);
    case DataType::Int64:
      return integerLoop<int64_t>();
    case DataType::UInt64:
      return integerLoop<uint64_t>();
    default:
      return mapOne<uint8_t, Goal::Speed>([](uint8_t x) { return x == 0; });
  }
}

}  // namespace plateau::kernels
