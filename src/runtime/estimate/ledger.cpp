#include "runtime/estimate/ledger.h"

#include <algorithm>

#include "runtime/program.h"

namespace plateau {
namespace {

// Bounds the lists, and the searches in them, for a model that has very many.
constexpr size_t kMostEntries = 64;

}  // namespace

const Expr* Ledger::offer(const Expr& size, const Step& step, int place) {
  if (loopDepth > 0 || !size.isInteger()) return nullptr;
  if (findings.dataSizes.size() < kMostEntries) findings.dataSizes.push_back({&step, place, size});
  for (const DataSize& limit : premises.limits) {
    if (limit.step == &step && limit.place == place) return &limit.size;
  }
  return nullptr;
}

Expr Ledger::limit(const Expr& size, const Step& step, int place, bool& isGuess) {
  const Expr key = max(size, 0);
  if (const auto known = std::ranges::find(replacements_, key, &Replacement::size);
      known != replacements_.end()) {
    isGuess |= known->isGuess;
    return known->counted;
  }
  // Once counted, a size is like any other, so the steps after this one are not asked again.
  Replacement replacement{key, size.without(Expr::kData), false};
  if (const Expr* given = offer(size, step, place)) {
    replacement.counted = given->within(size.least(), size.most());
  } else if (premises.data == Premises::Data::Guess || size.most() >= limits::kElements) {
    replacement = {key, std::clamp(1.0, size.least(), size.most()), true};
    isGuess = true;
    blame(step.name, size.sources());
  }
  findings.boundsData |= !replacement.isGuess;
  if (replacements_.size() < kMostEntries && loopDepth == 0) replacements_.push_back(replacement);
  return replacement.counted;
}

void Ledger::blame(const std::string& name, Expr::Sources sources) {
  findings.isPartial = true;
  findings.undecided |= sources & ~Expr::kData;
  if (premises.data == Premises::Data::Skip) return;
  std::vector<std::string>& names = findings.forecast.unbounded;
  if (names.size() < kMostEntries && !std::ranges::contains(names, name)) names.push_back(name);
}

}  // namespace plateau
