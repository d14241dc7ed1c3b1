#pragma once

#include <utility>
#include <vector>

#include "runtime/estimate/findings.h"

namespace plateau {

// Keeps one dry run's findings, and answers for its premises what a size that data decides counts as.
class Ledger {
 public:
  explicit Ledger(const Premises& premises) : premises(premises) {}

  // What to count for a size that arises at that place of a step. Sets `isGuess` if that is no bound.
  Expr limit(const Expr& size, const Step& step, int place, bool& isGuess);
  // The limit that the premises have for it, if any. Either way it is noted as one that they could have.
  const Expr* offer(const Expr& size, const Step& step, int place);
  // The node or input of that name keeps the run from being bounded.
  void blame(const std::string& name, Expr::Sources sources = 0);

  const Premises& premises;
  Findings findings;
  // A size that arises in a loop is another at every trip, so no one limit is offered for it.
  int loopDepth = 0;

 private:
  struct Replacement {
    Expr size;
    Expr counted;
    bool isGuess;
  };

  // So that a size which several steps read is one size.
  std::vector<Replacement> replacements_;
};

}  // namespace plateau
