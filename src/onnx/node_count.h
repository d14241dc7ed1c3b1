#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "onnx/protobuf.h"

namespace plateau::onnx {

// Counts the nodes that expanding the calls would make, reading each function only once. A few
// kilobytes of functions that each call the next twice come to billions.
int64_t countExpandedNodes(FileWindow& window, const std::unordered_map<std::string, FileRange>& functions,
                           FileRange graph);

}  // namespace plateau::onnx
