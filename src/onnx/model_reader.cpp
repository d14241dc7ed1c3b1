#include "onnx/model_reader.h"

#include "core/error.h"
#include "onnx/graph_reader.h"
#include "onnx/ort_reader.h"

namespace plateau::onnx {

std::unique_ptr<Model> readModel(const Files& files, ProblemList* problems) {
  enum : uint8_t { kIrVersion = 1, kGraph = 7, kOpsetImport = 8, kMetadata = 14, kFunction = 25 };
  auto model = std::make_unique<Model>();
  FileWindow window(files);
  if (isOrtFile(window)) {
    readOrtFile(window, *model, problems);
    return model;
  }
  GraphReader graphs(window, *model, problems);
  Opsets opsets;
  std::optional<FileRange> graph;
  for (Fields field(window, window.whole()); field.next();) {
    // Files from before IR version 3 name no opset, and mean the first.
    if (field.number() == kIrVersion && field.integer() > 0 && field.integer() < 3) opsets.try_emplace("", 1);
    if (field.number() == kGraph) graph = field.range();
    if (field.number() == kOpsetImport) readOpsetImport(window, field.range(), opsets);
    if (field.number() == kFunction) graphs.addFunction(field.range());
    if (field.number() != kMetadata) continue;
    auto& [key, text] = model->metadata.emplace_back();
    for (Fields entry(window, field.range()); entry.next();) {
      if (entry.number() <= 2) (entry.number() == 1 ? key : text) = entry.text();
    }
  }
  if (!graph)
    fail(ErrorCode::InvalidModel, "the file holds no graph: it is cut off, or is not an ONNX model");
  if (opsets.empty()) fail(ErrorCode::InvalidModel, "the model names no opset: the file may be cut off");
  model->main = graphs.readMain(*graph, opsets);
  return model;
}

}  // namespace plateau::onnx
