#pragma once

#include <cmath>
#include <unordered_set>

#include "graph/graph.h"

// The limits within which a pass may change how a result is rounded. docs/architecture.md has the rule.
namespace plateau {

// Whether a factor may move to another place in a calculation. A larger or smaller one could overflow or
// underflow there, and zero and infinity could turn into NaN.
inline bool isModerateFactor(double factor) {
  return std::fabs(factor) >= 0x1p-20 && std::fabs(factor) <= 0x1p20;
}

// Whether a term may be added earlier or later than the file says. The result then moves by the term's own
// rounding error, which is at most about 1e-5.
inline bool isModerateOffset(double offset) { return std::fabs(offset) <= 256; }

// The floats whose last bit can decide a result: those that reach a jump, such as Floor, a comparison or a
// cast to integers, through operators whose results IEEE 754 fixes to the bit.
std::unordered_set<const Value*> findSensitiveValues(const Graph& graph);

}  // namespace plateau
