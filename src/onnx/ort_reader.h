#pragma once

#include "graph/model.h"
#include "graph/problems.h"
#include "onnx/protobuf.h"

// onnxruntime's .ort format: an ONNX model after onnxruntime's optimiser, in FlatBuffers instead of protobuf.
namespace plateau::onnx {

bool isOrtFile(FileWindow& window);
// As readModel.
void readOrtFile(FileWindow& window, Model& model, ProblemList* problems);

}  // namespace plateau::onnx
