#pragma once

#include "passes/framework/rewriter.h"

namespace plateau {

// Folds constants and runs every pass, or without `optimize` only those that a model needs to run.
void runPasses(Rewriter& rewriter, bool optimize);

}  // namespace plateau
