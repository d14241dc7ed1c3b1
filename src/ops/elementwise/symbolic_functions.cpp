#include "ops/elementwise/symbolic_functions.h"

#include <algorithm>
#include <cmath>

namespace plateau {
namespace {

using kernels::Function;

// A bool that is known where `isTrue` or `isFalse` says so.
Expr truth(Function function, const Expr& a, const Expr& b, bool isTrue, bool isFalse) {
  return Expr::opaque(static_cast<int>(function), a, b, isTrue ? 1 : 0, isFalse ? 0 : 1);
}

Expr isLess(const Expr& a, const Expr& b) {
  const Expr margin = a == b ? 0 : b - a;
  return truth(Function::Less, a, b, margin.least() > 0, margin.most() <= 0);
}

// For a function that never falls as its operand rises.
Expr rising(Function function, const Expr& a, double (*apply)(double), bool isInteger) {
  return Expr::opaque(static_cast<int>(function), a, 0, apply(a.least()), apply(a.most()), isInteger);
}

// The kernels for these functions are not exact, so their bounds get a margin.
Expr approximate(Function function, const Expr& a, const Expr& b, double least, double most) {
  constexpr double kMargin = 1e-5;
  return Expr::opaque(static_cast<int>(function), a, b, least - std::abs(least) * kMargin,
                      most + std::abs(most) * kMargin, false);
}

Expr power(DataType type, const Expr& base, const Expr& exponent) {
  if (exponent.is(2)) return base * base;
  if (base.least() < 0) return anyOf(type);
  const auto [least, most] =
      std::minmax({std::pow(base.least(), exponent.least()), std::pow(base.least(), exponent.most()),
                   std::pow(base.most(), exponent.least()), std::pow(base.most(), exponent.most())});
  return approximate(Function::Pow, base, exponent, least, most);
}

Expr truncatedQuotient(const Expr& a, const Expr& b) {
  if (a.least() >= 0 && b.least() >= 0 && !b.is(0)) return floorDiv(a, b);
  if (a.most() <= 0 && b.least() >= 0 && !b.is(0)) return 0 - floorDiv(0 - a, b);
  const Expr quotient = realQuotient(a, b);
  return quotient.isInteger() ? quotient
                              : rising(Function::Div, quotient, [](double x) { return std::trunc(x); }, true);
}

// Mod has the sign of the divisor, and FMod that of the dividend.
Expr remainder(Function function, const Expr& a, const Expr& b) {
  const double largest = std::max(-b.least(), b.most());
  if (!a.isInteger() || !b.isInteger() || b.least() < 0 || b.is(0))
    return Expr::opaque(static_cast<int>(function), a, b, -largest, largest, a.isInteger() && b.isInteger());
  if (function == Function::Mod || a.least() >= 0) return (a - b * floorDiv(a, b)).within(0, largest - 1);
  return (a - b * truncatedQuotient(a, b)).within(1 - largest, largest - 1);
}

}  // namespace

Expr applySymbolically(const kernels::ElementStep& step, DataType type, const Expr& a, const Expr& b) {
  using enum Function;
  const Function function = step.function;
  switch (function) {
    case Add:
      return a + b;
    case Sub:
      return a - b;
    case Mul:
    case And:
      return a * b;
    case Square:
      return a * a;
    case Div:
      return kFloatTypes.contains(type) ? realQuotient(a, b) : truncatedQuotient(a, b);
    case Reciprocal:
      return realQuotient(1, a);
    case Mod:
    case FMod:
      return remainder(function, a, b);
    case Min:
      return min(a, b);
    case Max:
    case Or:
      return max(a, b);
    case Neg:
      return 0 - a;
    case Abs:
      return max(a, 0 - a).within(0, kUnlimited);
    case Not:
      return 1 - a;
    case Floor:
      return a.isInteger() ? a : rising(function, a, [](double x) { return std::floor(x); }, true);
    case Ceil:
      return a.isInteger() ? a : rising(function, a, [](double x) { return std::ceil(x); }, true);
    case Round:
      return a.isInteger() ? a : rising(function, a, [](double x) { return std::nearbyint(x); }, true);
    case Sqrt:
      return rising(function, a, [](double x) { return std::sqrt(std::max(x, 0.0)); }, false);
    case Log:
      return approximate(function, a, 0, std::log(std::max(a.least(), 0.0)),
                         std::log(std::max(a.most(), 0.0)));
    case Pow:
      return power(type, a, b);
    case Less:
      return isLess(a, b);
    case Greater:
      return isLess(b, a);
    case LessOrEqual:
      return 1 - isLess(b, a);
    case GreaterOrEqual:
      return 1 - isLess(a, b);
    case Equal: {
      const Expr difference = a == b ? 0 : a - b;
      return truth(function, a, b, difference.is(0), difference.least() > 0 || difference.most() < 0);
    }
    case Activate:
      if (step.parameters.isClamp()) return clamp(a, step.parameters.lowest(), step.parameters.highest());
      break;
    default:
      break;
  }
  return anyOf(kernels::givesBool(function) ? DataType::Bool : type);
}

}  // namespace plateau
