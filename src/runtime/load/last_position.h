#pragma once

#include <string>

#include "graph/model.h"

namespace plateau {

// Makes an output keep only the last index of its last-but-one axis, as if the file had ended with that
// Slice. Call it before the passes, which move the Slice ahead of the product that makes the output.
void keepLastPosition(Model& model, const std::string& output);

}  // namespace plateau
