#pragma once

#include "graph/graph.h"
#include "onnx/protobuf.h"

namespace plateau::onnx {

// The type is the one declared, even if the runtime lacks it. It stays Undefined for anything but a tensor or
// a map of floats, and for an element type that is newer than Plateau.
void readValueInfo(FileWindow& window, FileRange message, ValueInfo& info);

// A map of float32 is exchanged as a string tensor, with a row for each entry: its key, then its value. Any
// other map gets no type.
void declareMap(int64_t valueType, ValueInfo& info);

}  // namespace plateau::onnx
