#pragma once

#include "graph/model.h"

namespace plateau {

// A Loop or Scan that makes no trip has no element to take a scan output's shape from. Where its body does
// not declare that shape, this works it out from the model's declared inputs, as onnxruntime does. A
// dimension that depends on an open one becomes 0.
void inferScanOutputShapes(const Model& model);

}  // namespace plateau
