// Functions of one operand, an element at a time. float32 has vector loops instead.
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

// `apply` takes and gives a vector of T. The compiler's own vector loops would give up where `out` is `a`.
template <typename T, typename Apply>
ElementLoop mapLanes(Apply /*apply*/) {
  return [](const void* a, const void*, const void*, void* out, int count, const ElementStep&) {
    using Vector [[gnu::vector_size(16)]] = T;
    constexpr int kLanes = 16 / sizeof(T);
    const auto* from = static_cast<const T*>(a);
    auto* to = static_cast<T*>(out);
    PLATEAU_PLAIN_LOOP
    for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes)
      simd::store(to, Apply{}(simd::load<Vector>(from)));
    forEachElement<Goal::Size>(count, [&](int i) { to[i] = Apply{}(Vector{from[i]})[0]; });
  };
}

ElementLoop realLoop(Function function) {
  if (function == Function::Sqrt)
    return mapLanes<double>([](auto x) { return __builtin_elementwise_sqrt(x); });
  if (function == Function::IsNaN) return mapOne<double>([](double x) { return std::isnan(x); });
  if (function == Function::IsInf) {
    return mapOne<double>([](double x, const ElementStep& step) {
      return std::isinf(x) && (x < 0 ? step.parameters.alpha : step.parameters.beta) != 0;
    });
  }
  return mapOne<double>([](double x, const ElementStep& step) { return evaluate(x, step); });
}

// Null for the other functions.
ElementLoop wrappingLoop(Function function, bool isSigned) {
  if (function == Function::Neg) return mapLanes<uint64_t>([](auto x) { return -x; });
  if (function == Function::BitwiseNot) return mapLanes<uint64_t>([](auto x) { return ~x; });
  if (function != Function::Abs || !isSigned) return nullptr;
  return mapLanes<uint64_t>([](auto x) { return (x ^ -(x >> 63)) + (x >> 63); });
}

template <typename T>
ElementLoop integerLoop(Function function) {
  if (const ElementLoop loop = wrappingLoop(function, std::is_signed_v<T>)) return loop;
  return mapOne<T>([](T x, const ElementStep& step) -> T {
    switch (step.function) {
      case Function::Abs:  // Without a sign.
        return x;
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
      return vectorUnaryLoop(function);
    case DataType::Float64:
      return realLoop(function);
    case DataType::Int64:
      return integerLoop<int64_t>(function);
    case DataType::UInt64:
      return integerLoop<uint64_t>(function);
    default:
      return mapLanes<uint8_t>([](auto x) { return -(x == 0); });
  }
}

}  // namespace plateau::kernels
