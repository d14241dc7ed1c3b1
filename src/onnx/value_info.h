#pragma once

#include "graph/graph.h"
#include "onnx/protobuf.h"

namespace plateau::onnx {

// The type is Undefined for anything but a tensor. An element type that the runtime lacks fails only if
// `needsType`: other declarations are hints.
ValueInfo readValueInfo(FileWindow& window, FileRange message, bool needsType);

}  // namespace plateau::onnx
