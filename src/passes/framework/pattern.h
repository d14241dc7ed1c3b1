#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "passes/framework/rewriter.h"

// A small language for the pieces of a graph that passes look for. A pattern is a constant, written as
// the formula that it matches:
//
//   constexpr Hole x;
//   constexpr Op Sigmoid("Sigmoid");
//   constexpr auto kSwish = x * Sigmoid(x);
//
//   rewrite(rewriter, node, kSwish, [&](const Match& found) { return rewriter.emit("Swish", {found[x]}); });
//
// `a + b` and `a * b` match their operands in either order. `a | b` tries a, then b. A number matches a
// known constant of one element. A pattern matches only if nothing outside it reads its inner values, so
// replacing its result removes all of its nodes; `shared` lifts that rule.
namespace plateau::pattern {

struct Hole;

// One word of a pattern. Its operands follow it.
struct Term {
  enum class Kind : uint8_t { Hole, Number, Op, Either, Product, Shared, Recipe, Behind };

  Kind kind = Kind::Hole;
  bool isRounded = false;
  uint16_t length = 1;  // In terms, with its operands.
  float number = 0;
  const Hole* hole = nullptr;
  const char* op = nullptr;
  bool (*skips)(const Node& node) = nullptr;
};

template <size_t kLength>
struct Pattern {
  Term terms[kLength];
};

template <typename... Operands>
constexpr auto compose(Term head, const Operands&... operands);

// Stands for any value that `accepts` allows, and for the same one wherever it appears in a pattern.
// Holes are told apart by their addresses, so define them at namespace scope.
struct Hole {
  bool (*accepts)(const Rewriter& rewriter, const Value& value) = nullptr;

  // Gives a name to the result of a part of the pattern.
  constexpr auto is(const auto& part) const { return compose({.hole = this}, part); }
};

// A hole for a known constant of one element, or for the coefficient of a `product`.
struct Number : Hole {};

// A node of this graph. The operands are its first inputs; it may have more.
class Op {
 public:
  // `name` must be a literal.
  explicit constexpr Op(std::string_view name) : name_(name.data()) {}
  constexpr auto operator()(const auto&... operands) const {
    return compose({.kind = Term::Kind::Op, .op = name_}, operands...);
  }

 private:
  const char* name_;
};

constexpr Pattern<1> toPattern(const Hole& hole) { return {{{.hole = &hole}}}; }
constexpr Pattern<1> toPattern(const Number& hole) { return {{{.kind = Term::Kind::Number, .hole = &hole}}}; }
constexpr Pattern<1> toPattern(double number) {
  return {{{.kind = Term::Kind::Number, .number = static_cast<float>(number)}}};
}
template <size_t kLength>
constexpr Pattern<kLength> toPattern(const Pattern<kLength>& pattern) {
  return pattern;
}

template <typename... Operands>
constexpr auto compose(Term head, const Operands&... operands) {
  constexpr size_t kLength = (1 + ... + (sizeof(decltype(toPattern(operands))) / sizeof(Term)));
  head.length = kLength;
  Pattern<kLength> whole{{head}};
  size_t next = 1;
  [[maybe_unused]] const auto append = [&](const auto& operand) {
    for (const Term& term : operand.terms) whole.terms[next++] = term;
  };
  (append(toPattern(operands)), ...);
  return whole;
}

template <typename T>
concept Part = requires(const T& part) { toPattern(part); };

constexpr auto operator+(const Part auto& a, const Part auto& b) { return Op("Add")(a, b); }
constexpr auto operator-(const Part auto& a, const Part auto& b) { return Op("Sub")(a, b); }
constexpr auto operator*(const Part auto& a, const Part auto& b) { return Op("Mul")(a, b); }
constexpr auto operator/(const Part auto& a, const Part auto& b) { return Op("Div")(a, b); }
constexpr auto operator|(const Part auto& a, const Part auto& b) {
  return compose({.kind = Term::Kind::Either}, a, b);
}

// A number as a file holds it: see isRoundingOf.
constexpr Pattern<1> about(double number) {
  return {{{.kind = Term::Kind::Number, .isRounded = true, .number = static_cast<float>(number)}}};
}

// The factors, multiplied in any order and grouping. Constants may multiply or divide anywhere among them,
// and together make the coefficient. A square or a cube may be a Pow.
constexpr auto product(const auto& coefficient, const auto&... factors) {
  return compose({.kind = Term::Kind::Product}, coefficient, factors...);
}

// A part whose values may have other readers. Its nodes then stay in the graph.
constexpr auto shared(const auto& part) { return compose({.kind = Term::Kind::Shared}, part); }

// How a weight is made, such as by a Transpose. Like `shared`, but it also sees the derivations that
// constants were folded into, and the nodes of outer graphs.
constexpr auto recipe(const auto& part) { return compose({.kind = Term::Kind::Recipe}, part); }

// `part`, and after it any number of nodes that `skips` allows, each reading the last as its first input.
constexpr auto behind(bool (*skips)(const Node& node), const auto& part) {
  return compose({.kind = Term::Kind::Behind, .skips = skips}, part);
}

// Whether `value` is `exact` to six digits, as in files that were once text, or to float16's precision.
bool isRoundingOf(double value, double exact);

// What the holes stand for.
class Match {
 public:
  // Null for a hole in an alternative that was not taken.
  Value* operator[](const Hole& hole) const;
  // The node that makes a named part's result.
  const Node& node(const Hole& hole) const { return *(*this)[hole]->producer; }
  double number(const Number& hole, double fallback = 0) const;
  // The highest rank among the constants that matched as numbers. Broadcasting gives the result at least
  // that rank, so a replacement that leaves them out must have it too.
  int numberRank() const { return numberRank_; }

 private:
  friend class Matcher;

  struct Binding {
    const Hole* hole;
    Value* value;
    double number;
  };
  static constexpr int kMostHoles = 16;

  const Binding* find(const Hole* hole) const;

  Binding bindings_[kMostHoles];
  int count_ = 0;
  int numberRank_ = 0;
};

// Refers to a lambda, which must outlive it. Unlike std::function it never allocates.
template <typename Result, typename... Arguments>
class Callback {
 public:
  template <std::invocable<Arguments...> Function>
  Callback(const Function& function)
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(arguments...);
        }) {}
  Result operator()(Arguments... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

// A pattern of any length.
struct PatternView {
  template <size_t kLength>
  constexpr PatternView(const Pattern<kLength>& pattern) : root(pattern.terms) {}

  const Term* root;
};

// Shows `build` each way in which the pattern ends in `node`, until it returns a value, which then replaces
// the node's result. Returns whether it did.
bool rewrite(Rewriter& rewriter, const Node& node, PatternView pattern, Callback<Value*, const Match&> build);

// For the input of a node that has been matched already, so that it counts as an inner value with one
// reader. It may be null. The first form tries each way of matching until `accepts` agrees.
bool matchInput(const Rewriter& rewriter, Value* input, PatternView pattern,
                Callback<bool, const Match&> accepts);
std::optional<Match> matchInput(const Rewriter& rewriter, Value* input, PatternView pattern);

}  // namespace plateau::pattern
