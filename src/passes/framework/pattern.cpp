#include "passes/framework/pattern.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "passes/framework/rounding.h"

namespace plateau::pattern {

// Searches by backtracking. Each method matches one thing and then calls `rest` for all that follows it.
// If that fails, the method undoes what it noted and tries its next choice.
class Matcher {
 public:
  // `root` may have `rootReaders` readers outside the pattern.
  static bool search(const Rewriter& rewriter, Value* root, int rootReaders, PatternView pattern,
                     Callback<bool, const Match&> accepts) {
    Matcher matcher(rewriter, root, rootReaders);
    return matcher.match(*pattern.root, {root},
                         [&] { return matcher.hasNoOtherReaders() && accepts(matcher.found_); });
  }

 private:
  using Rest = Callback<bool>;

  struct Subject {
    Value* value;
    bool isShared = false;
    bool isRecipe = false;

    Subject input(size_t index) const { return {value->producer->input(index), isShared, isRecipe}; }
  };

  // A list of the values in a product that have not been looked at yet.
  struct Factor {
    Subject subject;
    const Factor* next;
  };

  // A file may hold arithmetic of any depth. These bound the stack and the time that one search takes.
  static constexpr int kMostNodes = 48;
  static constexpr int kMostSteps = 4000;

  Matcher(const Rewriter& rewriter, const Value* root, int rootReaders)
      : rewriter_(rewriter), root_(root), rootReaders_(rootReaders) {}

  static const Term* after(const Term* term) { return term + term->length; }

  const Node* producerOf(Subject subject) const {
    return subject.isRecipe ? subject.value->producer : rewriter_.producer(subject.value);
  }

  bool match(const Term& term, Subject subject, Rest rest) {
    if (subject.value == nullptr || --stepsLeft_ < 0) return false;
    const Term* first = &term + 1;
    switch (term.kind) {
      case Term::Kind::Hole:
        if (term.hole->accepts != nullptr && !term.hole->accepts(rewriter_, *subject.value)) return false;
        return bind({term.hole, subject.value, 0},
                    [&] { return term.length == 1 ? rest() : match(*first, subject, rest); });
      case Term::Kind::Number: {
        const std::optional<double> number = Rewriter::knownScalar(subject.value);
        return number && noteRank(*subject.value, [&] { return matchNumber(term, *number, rest); });
      }
      case Term::Kind::Op:
        return matchOp(term, subject, rest);
      case Term::Kind::Either:
        return match(*first, subject, rest) || match(*after(first), subject, rest);
      case Term::Kind::Product: {
        const Factor whole{subject, nullptr};
        return matchFactors(term, &whole, 1, 0, rest);
      }
      case Term::Kind::Shared:
        return match(*first, {subject.value, true, subject.isRecipe}, rest);
      case Term::Kind::Recipe:
        return match(*first, {subject.value, true, true}, rest);
      case Term::Kind::Behind: {
        const Node* node = producerOf(subject);
        const auto skip = [&] { return match(term, subject.input(0), rest); };
        return (node != nullptr && term.skips(*node) && take(subject, skip)) || match(*first, subject, rest);
      }
    }
    return false;
  }

  bool matchNumber(const Term& term, double number, Rest rest) {
    if (term.hole != nullptr) return bind({term.hole, nullptr, number}, rest);
    return (term.isRounded ? isRoundingOf(number, term.number) : number == term.number) && rest();
  }

  bool matchOp(const Term& term, Subject subject, Rest rest) {
    const Node* node = producerOf(subject);
    return node != nullptr && node->op == term.op && take(subject, [&] {
             const bool commutes = node->op == "Add" || node->op == "Mul";
             return matchInputs(&term + 1, after(&term), subject, 0, 1, rest) ||
                    (commutes && matchInputs(&term + 1, after(&term), subject, 1, -1, rest));
           });
  }

  bool matchInputs(const Term* operand, const Term* end, Subject result, int input, int step, Rest rest) {
    if (operand == end) return rest();
    return match(*operand, result.input(input),
                 [&] { return matchInputs(after(operand), end, result, input + step, step, rest); });
  }

  // Bit n of `used` says that the product's factor n has found its value.
  bool matchFactors(const Term& product, const Factor* factors, double coefficient, unsigned used,
                    Rest rest) {
    if (--stepsLeft_ < 0) return false;
    const Term* coefficientTerm = &product + 1;
    if (factors != nullptr) {
      const auto goOn = [&](const Factor* others, double multiplier) {
        return isModerateFactor(coefficient * multiplier) &&
               matchFactors(product, others, coefficient * multiplier, used, rest);
      };
      if (splitFactor(*factors, goOn)) return true;
    }
    unsigned bit = 1;
    for (const Term* term = after(coefficientTerm); term != after(&product); term = after(term), bit <<= 1) {
      if ((used & bit) != 0) continue;
      if (factors == nullptr) return false;
      const auto others = [&] { return matchFactors(product, factors->next, coefficient, used | bit, rest); };
      if (match(*term, factors->subject, others)) return true;
    }
    return factors == nullptr && matchNumber(*coefficientTerm, coefficient, rest);
  }

  // If the first factor is a number or a product itself, calls `goOn` with its parts in its place.
  bool splitFactor(const Factor& factor, Callback<bool, const Factor*, double> goOn) {
    const Subject subject = factor.subject;
    if (const std::optional<double> number = Rewriter::knownScalar(subject.value))
      return noteRank(*subject.value, [&] { return goOn(factor.next, *number); });
    const Node* node = producerOf(subject);
    if (node == nullptr || (subject.value->uses > 1 && subject.value != root_ && !subject.isShared))
      return false;
    if (node->op == "Mul") {
      const Factor second{subject.input(1), factor.next};
      const Factor first{subject.input(0), &second};
      return take(subject, [&] { return goOn(&first, 1); });
    }
    const bool divides = node->op == "Div";
    const std::optional<double> number = Rewriter::knownScalar(node->input(1));
    if (!number || !(divides || (node->op == "Pow" && (*number == 2 || *number == 3)))) return false;
    const Factor once{subject.input(0), factor.next};
    const Factor twice{subject.input(0), &once};
    const Factor thrice{subject.input(0), &twice};
    return take(subject, [&] {
      return noteRank(*node->input(1), [&] {
        return divides ? goOn(&once, 1 / *number) : goOn(*number == 2 ? &twice : &thrice, 1);
      });
    });
  }

  bool bind(const Match::Binding& binding, Rest rest) {
    if (const Match::Binding* earlier = found_.find(binding.hole))
      return earlier->value == binding.value && earlier->number == binding.number && rest();
    if (found_.count_ == Match::kMostHoles) return false;
    found_.bindings_[found_.count_++] = binding;
    const bool matches = rest();
    --found_.count_;
    return matches;
  }

  bool noteRank(const Value& constant, Rest rest) {
    const int before = found_.numberRank_;
    found_.numberRank_ = std::max(before, constant.known()->rank());
    const bool matches = rest();
    found_.numberRank_ = before;
    return matches;
  }

  // Makes the subject's producer one of the pattern's nodes.
  bool take(Subject subject, Rest rest) {
    if (takenCount_ == kMostNodes) return false;
    taken_[takenCount_++] = subject;
    const bool matches = rest();
    --takenCount_;
    return matches;
  }

  bool hasNoOtherReaders() const {
    const Node* nodes[kMostNodes];
    size_t nodeCount = 0;
    const std::span taken(taken_, takenCount_);
    for (const auto& [value, isShared, isRecipe] : taken) {
      if (!isShared && !std::ranges::contains(std::span(nodes, nodeCount), value->producer))
        nodes[nodeCount++] = value->producer;
    }
    return std::ranges::all_of(taken, [&](const Subject& subject) {
      int64_t readers = subject.value == root_ ? rootReaders_ : 0;
      for (const Node* node : std::span(nodes, nodeCount))
        readers += std::ranges::count(node->inputs, subject.value);
      return subject.isShared || subject.value->uses <= readers;
    });
  }

  const Rewriter& rewriter_;
  const Value* root_;
  int rootReaders_;
  Match found_;
  Subject taken_[kMostNodes];
  int takenCount_ = 0;
  int stepsLeft_ = kMostSteps;
};

bool isRoundingOf(double value, double exact) {
  const auto isNear = [&](double other) { return std::fabs(value - other) <= 1e-5 * std::fabs(other); };
  const auto asHalf = [](double number) -> double { return halfToFloat(halfFromDouble(number)); };
  // The last is for a file that divides by the reciprocal.
  return isNear(exact) || isNear(asHalf(exact)) || isNear(1 / asHalf(1 / exact));
}

const Match::Binding* Match::find(const Hole* hole) const {
  const Binding* found = std::ranges::find(bindings_, bindings_ + count_, hole, &Binding::hole);
  return found != bindings_ + count_ ? found : nullptr;
}

Value* Match::operator[](const Hole& hole) const {
  const Binding* binding = find(&hole);
  return binding != nullptr ? binding->value : nullptr;
}

double Match::number(const Number& hole, double fallback) const {
  const Binding* binding = find(&hole);
  return binding != nullptr ? binding->number : fallback;
}

bool rewrite(Rewriter& rewriter, const Node& node, PatternView pattern,
             Callback<Value*, const Match&> build) {
  Value* result = node.output();
  return result != nullptr &&
         Matcher::search(rewriter, result, result->uses, pattern, [&](const Match& found) {
           Value* replacement = build(found);
           if (replacement != nullptr) rewriter.replace(result, replacement);
           return replacement != nullptr;
         });
}

bool matchInput(const Rewriter& rewriter, Value* input, PatternView pattern,
                Callback<bool, const Match&> accepts) {
  return Matcher::search(rewriter, input, 1, pattern, accepts);
}

std::optional<Match> matchInput(const Rewriter& rewriter, Value* input, PatternView pattern) {
  std::optional<Match> first;
  matchInput(rewriter, input, pattern, [&](const Match& found) {
    first = found;
    return true;
  });
  return first;
}

}  // namespace plateau::pattern
