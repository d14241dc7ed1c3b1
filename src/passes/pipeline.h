#pragma once

#include "passes/framework/rewriter.h"

namespace plateau {

// Folds constants and runs every pass, or without `optimize` only those that a model needs to run.
// `quantizes` is the load option quantizeActivations.
void runPasses(Rewriter& rewriter, bool optimize, bool quantizes);

}  // namespace plateau
