#pragma once

#include "graph/graph.h"
#include "onnx/protobuf.h"

namespace plateau::onnx {

// The type is the one declared, even if the runtime lacks it. It stays Undefined for anything but a tensor or
// a map of floats, and for an element type that is newer than Plateau.
void readValueInfo(FileWindow& window, FileRange message, ValueInfo& info);

}  // namespace plateau::onnx
