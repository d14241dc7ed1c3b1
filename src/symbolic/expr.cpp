#include "symbolic/expr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace plateau {
namespace {

// A formula that would be larger becomes a single unknown.
constexpr int kMostFactors = 5;
constexpr size_t kMostTerms = 16;
// Past this a double does not hold every integer.
constexpr double kLargestExact = 0x1p53;

// Callers of Expr::opaque use numbers from 0 up.
enum OwnFunction : int8_t { kSum = -8, kProduct, kFloorDiv, kMin, kMax, kQuotient };

struct Interval {
  double least;
  double most;
};

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (std::rotl(hash, 23) ^ value) * 0x9E3779B97F4A7C15;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return hash ^ (hash >> 29);
}

uint64_t hashOf(double constant) { return mix(1, std::bit_cast<uint64_t>(constant + 0.0)); }

Interval multiply(Interval a, Interval b) {
  // An infinite bound stands for a finite number, so its product with 0 is 0.
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::minmax(
      {times(a.least, b.least), times(a.least, b.most), times(a.most, b.least), times(a.most, b.most)});
  return {least, most};
}

Interval divide(Interval a, Interval b) {
  if (b.least <= 0 && b.most >= 0) return {-kUnlimited, kUnlimited};
  const auto over = [](double x, double y) { return std::isinf(y) ? 0 : x / y; };
  const auto [least, most] = std::minmax(
      {over(a.least, b.least), over(a.least, b.most), over(a.most, b.least), over(a.most, b.most)});
  return {least, most};
}

Interval boundsOf(const Expr& number) { return {number.least(), number.most()}; }

// The bounds of an integer divisor, without 0 where that is one of them.
Interval divisorBounds(const Expr& divisor) {
  return {divisor.least() == 0 ? 1 : divisor.least(), divisor.most() == 0 ? -1 : divisor.most()};
}

bool haveFormulas(const Expr& a, const Expr& b) {
  const auto isExact = [](const Expr& number) {
    return number.isInteger() && (!number.isConstant() || std::abs(number.most()) < kLargestExact);
  };
  return isExact(a) && isExact(b);
}

}  // namespace

// A coefficient times unknowns, which are sorted by id.
struct Expr::Term {
  struct Factor {
    uint64_t id;
    Interval bounds;
  };

  double coefficient = 0;
  int degree = 0;
  Factor factors[kMostFactors];

  // Negative if this term comes first: higher degrees do, so that long division ends.
  int compare(const Term& other) const {
    if (degree != other.degree) return other.degree - degree;
    for (int i = 0; i < degree; ++i) {
      if (factors[i].id != other.factors[i].id) return factors[i].id < other.factors[i].id ? -1 : 1;
    }
    return 0;
  }

  std::optional<Term> times(const Term& other) const {
    if (degree + other.degree > kMostFactors) return std::nullopt;
    Term product{coefficient * other.coefficient, degree + other.degree};
    std::merge(factors, factors + degree, other.factors, other.factors + other.degree, product.factors,
               [](const Factor& a, const Factor& b) { return a.id < b.id; });
    return product;
  }

  std::optional<Term> over(const Term& divisor) const {
    if (std::fmod(coefficient, divisor.coefficient) != 0) return std::nullopt;
    Term quotient{coefficient / divisor.coefficient};
    int matched = 0;
    for (int i = 0; i < degree; ++i) {
      if (matched < divisor.degree && divisor.factors[matched].id == factors[i].id) {
        ++matched;
      } else {
        quotient.factors[quotient.degree++] = factors[i];
      }
    }
    return matched == divisor.degree ? std::optional(quotient) : std::nullopt;
  }

  // Adds this term to a sorted sum.
  void addTo(Terms& sum) const {
    const auto place = std::ranges::find_if(sum, [&](const Term& term) { return compare(term) <= 0; });
    if (place == sum.end() || compare(*place) != 0) {
      if (coefficient != 0) sum.insert(place, *this);
    } else if ((place->coefficient += coefficient) == 0) {
      sum.erase(place);
    }
  }
};

Expr::Expr(double constant)
    : hash_(hashOf(constant)),
      least_(constant),
      most_(constant),
      isInteger_(constant == std::floor(constant)) {
  if (std::isfinite(constant)) return;
  *this = unknown(-kUnlimited, kUnlimited, kData, false);
}

Expr Expr::atom(uint64_t id, double least, double most, Sources sources, bool isInteger) {
  // The bounds may have come from infinity minus infinity.
  if (!(least < kUnlimited)) least = -kUnlimited;
  if (!(most > -kUnlimited)) most = kUnlimited;
  Expr number = polynomial({{1, 1, {{id, {least, most}}}}}, least, most, sources);
  if (!number.isConstant()) number.isInteger_ = isInteger;
  return number;
}

Expr Expr::unknown(double least, double most, Sources sources, bool isInteger) {
  static uint64_t count = 0;
  return atom(mix(2, ++count), least, most, sources, isInteger);
}

Expr Expr::opaque(int function, const Expr& a, const Expr& b, double least, double most, bool isInteger) {
  return atom(mix(mix(mix(3, function), a.hash_), b.hash_), least, most, a.sources_ | b.sources_, isInteger);
}

// The bounds are the narrower of those given and those that the terms imply.
Expr Expr::polynomial(Terms terms, double least, double most, Sources sources) {
  Interval sum{0, 0};
  uint64_t hash = 4;
  for (const Term& term : terms) {
    Interval product{term.coefficient, term.coefficient};
    hash = mix(hash, hashOf(term.coefficient));
    for (int i = 0; i < term.degree; ++i) {
      product = multiply(product, term.factors[i].bounds);
      hash = mix(hash, term.factors[i].id);
    }
    sum = {sum.least + product.least, sum.most + product.most};
  }
  least = std::fmax(least, sum.least);
  most = std::fmin(most, sum.most);
  if (least >= most) return most;
  Expr number;
  number.terms_ = std::make_shared<const Terms>(std::move(terms));
  number.hash_ = hash;
  number.least_ = least;
  number.most_ = most;
  number.sources_ = sources;
  return number;
}

Expr::Terms Expr::terms() const {
  if (terms_ != nullptr) return *terms_;
  return least_ != 0 ? Terms{{least_}} : Terms{};
}

Expr Expr::within(double least, double most) const {
  require(least <= most_ && most >= least_ && least <= most, "a size between {} and {} is needed", least,
          most);
  Expr narrowed = *this;
  narrowed.least_ = std::max(least_, least);
  narrowed.most_ = std::min(most_, most);
  return narrowed.isConstant() ? Expr(narrowed.most_) : narrowed;
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  const double least = a.least_ + b.least_;
  const double most = a.most_ + b.most_;
  if (a.isConstant() && b.isConstant()) return most;
  Expr::Terms sum = a.terms();
  for (const Expr::Term& term : b.terms()) term.addTo(sum);
  if (!haveFormulas(a, b) || sum.size() > kMostTerms)
    return Expr::opaque(kSum, a, b, least, most, a.isInteger_ && b.isInteger_);
  return Expr::polynomial(std::move(sum), least, most, a.sources_ | b.sources_);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  const Interval bounds = multiply(boundsOf(a), boundsOf(b));
  if (bounds.least == bounds.most) return bounds.most;
  Expr::Terms sum;
  bool hasFormula = haveFormulas(a, b);
  const Expr::Terms rights = b.terms();
  for (const Expr::Term& left : a.terms()) {
    for (const Expr::Term& right : rights) {
      const std::optional<Expr::Term> product = left.times(right);
      hasFormula &= product.has_value();
      if (product) product->addTo(sum);
    }
  }
  if (!hasFormula || sum.size() > kMostTerms)
    return Expr::opaque(kProduct, a, b, bounds.least, bounds.most, a.isInteger_ && b.isInteger_);
  return Expr::polynomial(std::move(sum), bounds.least, bounds.most, a.sources_ | b.sources_);
}

std::optional<Expr> exactQuotient(const Expr& a, const Expr& b) {
  if (b.is(0) || !haveFormulas(a, b)) return std::nullopt;
  if (b.is(1)) return a;
  const Expr::Terms divisor = b.terms();
  Expr::Terms rest = a.terms();
  Expr::Terms quotient;
  while (!rest.empty()) {
    std::optional<Expr::Term> next = rest[0].over(divisor[0]);
    if (!next || quotient.size() == kMostTerms) return std::nullopt;
    next->addTo(quotient);
    next->coefficient = -next->coefficient;
    for (const Expr::Term& term : divisor) {
      const std::optional<Expr::Term> taken = next->times(term);
      if (!taken) return std::nullopt;
      taken->addTo(rest);
    }
  }
  // Where the divisor may be 0, the dividend says nothing about the quotient.
  const Interval bounds = divide(boundsOf(a), boundsOf(b));
  return Expr::polynomial(std::move(quotient), std::ceil(bounds.least), std::floor(bounds.most), a.sources_);
}

Expr floorDiv(const Expr& a, const Expr& b) {
  if (std::optional<Expr> quotient = exactQuotient(a, b)) return *quotient;
  const auto plainly = [&](const Expr& dividend) {
    const Interval bounds = divide(boundsOf(dividend), divisorBounds(b));
    return Expr::opaque(kFloorDiv, dividend, b, std::floor(bounds.least), std::floor(bounds.most));
  };
  const Expr rough = plainly(a);
  if (rough.isConstant() || !b.isConstant() || b.is(0) || !haveFormulas(a, b)) return rough;
  // Multiples of the divisor come out of the rounding. That is how a length plus its padding to a multiple
  // of 32 is seen to be 32 times something.
  Expr::Terms whole;
  Expr::Terms rest;
  for (const Expr::Term& term : a.terms()) {
    const std::optional<Expr::Term> part = term.over({b.most_});
    (part ? whole : rest).push_back(part.value_or(term));
  }
  if (whole.empty()) return rough;
  const auto sumOf = [&](const Expr::Terms& terms) {
    return Expr::polynomial(terms, -kUnlimited, kUnlimited, a.sources_);
  };
  return (sumOf(whole) + plainly(sumOf(rest))).within(rough.least_, rough.most_);
}

Expr realQuotient(const Expr& a, const Expr& b) {
  if (std::optional<Expr> quotient = exactQuotient(a, b)) return *quotient;
  // Dividing by a dimension of 0 gives no size that a run could use.
  const Interval bounds = divide(boundsOf(a), b.isInteger() ? divisorBounds(b) : boundsOf(b));
  return Expr::opaque(kQuotient, a, b, bounds.least, bounds.most, false);
}

Expr min(const Expr& a, const Expr& b) {
  const Expr excess = a - b;
  const double least = std::min(a.least(), b.least());
  const double most = std::min(a.most(), b.most());
  if (excess.most() <= 0 || a == b) return a.within(least, std::max(most, a.least()));
  if (excess.least() >= 0) return b.within(least, std::max(most, b.least()));
  return Expr::opaque(kMin, a, b, least, most, a.isInteger() && b.isInteger());
}

Expr max(const Expr& a, const Expr& b) {
  const Expr excess = a - b;
  if (excess.least() >= 0 || a == b) return a;
  if (excess.most() <= 0) return b;
  return Expr::opaque(kMax, a, b, std::max(a.least(), b.least()), std::max(a.most(), b.most()),
                      a.isInteger() && b.isInteger());
}

Expr clamp(const Expr& number, double least, double most) {
  const Expr raised = number.least() < least ? max(number, least) : number;
  return raised.most() > most ? min(raised, most) : raised;
}

Expr either(const Expr& a, const Expr& b) {
  if (a == b && a.least() <= b.least() && a.most() >= b.most()) return a;
  if (a == b && b.least() <= a.least() && b.most() >= a.most()) return b;
  return Expr::unknown(std::min(a.least(), b.least()), std::max(a.most(), b.most()),
                       a.sources() | b.sources(), a.isInteger() && b.isInteger());
}

}  // namespace plateau
