#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

namespace plateau {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// A number that differs from run to run, such as a dimension: the least and the most that it can be, and
// a formula. The formula is a polynomial in unknowns, and is what shows that `past + length - past` is
// `length`, where bounds alone would only grow wider.
class Expr {
 public:
  // What an Expr was worked out from: a bit for each variable of an estimate, and one for data.
  using Sources = uint32_t;
  static constexpr Sources kData = 1U << 31;
  static constexpr Sources variable(size_t index) { return 1U << (index % 31); }

  Expr(double constant = 0);
  // A number that is related to no other.
  static Expr unknown(double least, double most, Sources sources, bool isInteger = true);
  // The result of a function that has no formula here. The same `function` of the same operands is the
  // same number.
  static Expr opaque(int function, const Expr& a, const Expr& b, double least, double most,
                     bool isInteger = true);

  double least() const { return least_; }
  double most() const { return most_; }
  bool isConstant() const { return least_ == most_; }
  bool is(double constant) const { return least_ == constant && most_ == constant; }
  bool isInteger() const { return isInteger_; }
  Sources sources() const { return sources_; }
  // True if the two are equal in every run. False only means that this cannot be shown.
  bool operator==(const Expr& other) const { return hash_ == other.hash_; }

  // The same number, given that it lies in this range. Fails with InvalidInput if it cannot.
  Expr within(double least, double most) const;
  // The same number, no longer said to come from those.
  Expr without(Sources sources) const {
    Expr number = *this;
    number.sources_ &= ~sources;
    return number;
  }
  // An unrelated number with the same bounds.
  Expr another() const { return unknown(least_, most_, sources_, isInteger_); }

  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a, const Expr& b) { return a + b * -1; }
  // a / b, if the formulas divide without a remainder.
  friend std::optional<Expr> exactQuotient(const Expr& a, const Expr& b);
  // Of integers, rounded down. Runs in which `b` is 0 are not counted.
  friend Expr floorDiv(const Expr& a, const Expr& b);

  struct Term;

 private:
  using Terms = std::vector<Term>;

  static Expr atom(uint64_t id, double least, double most, Sources sources, bool isInteger);
  static Expr polynomial(Terms terms, double least, double most, Sources sources);
  Terms terms() const;

  std::shared_ptr<const Terms> terms_;  // Null for a constant.
  uint64_t hash_;
  double least_;
  double most_;
  Sources sources_ = 0;
  bool isInteger_;
};

Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
// Either limit may be infinite.
Expr clamp(const Expr& number, double least, double most);
// Division without rounding.
Expr realQuotient(const Expr& a, const Expr& b);
// A number that is `a` in some runs and `b` in others.
Expr either(const Expr& a, const Expr& b);

}  // namespace plateau
