#pragma once

#include <memory>

#include "core/files.h"
#include "graph/model.h"

namespace plateau::onnx {

// Reads the structure of file 0 and notes where each weight lies. Nodes have no operators yet, and only
// inputs and weights have types.
std::unique_ptr<Model> readModel(const Files& files);

}  // namespace plateau::onnx
