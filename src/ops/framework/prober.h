#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/framework/trial.h"

namespace plateau {

// Learns what an operator does over ranges of inputs by calling its prepare at the ends of those ranges.
// That is enough because of what Operator::prepare promises: as any one dimension or element grows, each
// size moves in one direction only.
class Prober {
 public:
  Prober(Operator& op, Inference& call);

  // Fills in the call's results. `dims` are those of output 0, if they need not be learnt.
  void run(std::optional<Exprs> dims);

 private:
  // A dimension or an element that varies, and the values at which it is tried.
  struct Variable {
    Expr expr;
    double low;
    double high;
    // No run that succeeds has it below `low`.
    bool lowIsLeast;
    // Some trial had it at `low`; and the one that differs from the first in nothing else, or -1.
    bool wasLowered = false;
    int aloneIn = -1;
  };
  using Point = std::vector<double>;
  enum class Strides : uint8_t { AsDescribed, Closed, ChannelsLast, DenseReversed };
  struct Outcome {
    Point at;
    std::unique_ptr<Trial> trial;
  };

  void addVariable(const Expr& expr, bool isDim);
  int indexOf(const Expr& expr) const;
  double valueAt(const Expr& expr, const Point& at) const;
  Point highs() const;
  void giveInput(Trial& trial, int index, const Point& at, Strides strides) const;
  bool attempt(const Point& at, Strides strides = Strides::AsDescribed);

  bool findHighs();
  bool raiseTiedHighs();
  bool lowerOneHigh();
  void findLow(int variable);
  void tryCorners();
  void tryOtherStrides();

  void summarize(size_t index, std::optional<Exprs> dims);
  Expr learnDim(size_t output, int axis) const;
  std::optional<Expr> fitFormula(const std::vector<double>& sizes, int axis) const;
  bool isConstantInputDim(double size) const;

  Operator& op_;
  Inference& call_;
  std::vector<Variable> variables_;
  // The trials that prepare accepted. The first has every variable at its high.
  std::vector<Outcome> outcomes_;
  std::unique_ptr<Error> firstError_;
  bool triedAllLows_ = false;
};

}  // namespace plateau
