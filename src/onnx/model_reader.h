#pragma once

#include <memory>

#include "core/files.h"
#include "graph/model.h"
#include "graph/problems.h"

namespace plateau::onnx {

// Reads the structure of file 0 and notes where each weight lies. Nodes have no operators yet, and only
// inputs and weights have types.
//
// With `problems`, what cannot be read or run is noted there, and the rest is still read. A tensor that
// is left out so becomes a constant of no type. Such a model can be inspected, but not compiled.
std::unique_ptr<Model> readModel(const Files& files, ProblemList* problems = nullptr);

// Whether Plateau knows the version of the node's domain. An unknown domain passes: its operators are
// missing.
bool isSupportedOpset(const Node& node);

}  // namespace plateau::onnx
