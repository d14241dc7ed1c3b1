#pragma once

#include <optional>

#include "graph/long_list.h"
#include "onnx/protobuf.h"

namespace plateau::onnx {

// An AttributeProto that is a long list of numbers or strings, as an attribute whose items stay in the file.
// Nothing for any other.
std::optional<Attribute> readLongList(FileWindow& window, FileRange message);

}  // namespace plateau::onnx
