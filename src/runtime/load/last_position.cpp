#include "runtime/load/last_position.h"

#include <algorithm>
#include <cstdint>

#include "core/error.h"
#include "core/limits.h"

namespace plateau {
namespace {

bool isReadOnce(const Graph& graph, const Value* value) {
  auto reads = std::ranges::count(graph.outputs, value);
  for (const Node* node : graph.nodes) forEachRead(*node, [&](const Value* read) { reads += read == value; });
  return reads == 1;
}

void sliceOutput(Model& model, Graph& graph, size_t index) {
  Value*& output = graph.outputs[index];
  const Node* producer = output->producer;
  // A decoder that merges its first step and its later ones has a product in each branch.
  if (producer != nullptr && producer->graph == &graph && producer->op == "If" && isReadOnce(graph, output)) {
    const size_t place = std::ranges::find(producer->outputs, output) - producer->outputs.begin();
    for (const Attribute& branch : producer->attributes) {
      if (branch.graph != nullptr && place < branch.graph->outputs.size())
        sliceOutput(model, *branch.graph, place);
    }
    return;
  }
  const auto list = [&](int64_t item) {
    return model.internConstant(Tensor::contiguous(DataType::Int64, {1}, &item));
  };
  Node* slice = model.addNode();
  slice->op = "Slice";
  slice->name = "last position of " + output->name;
  slice->opset = limits::kNewestOpset;
  slice->graph = &graph;
  slice->inputs = {output, list(-1), list(INT64_MAX), list(-2)};
  output = model.addValue(slice->name);
  output->producer = slice;
  slice->outputs = {output};
  graph.nodes.push_back(slice);
}

}  // namespace

void keepLastPosition(Model& model, const std::string& output) {
  Graph& main = *model.main;
  const auto info = std::ranges::find(main.outputInfo, output, &ValueInfo::name);
  if (info == main.outputInfo.end())
    fail(ErrorCode::InvalidInput, "lastPosition names '{}', which is no output of the model", output);
  if (info->hasRank) {
    const int axis = info->dims.rank() - 2;
    if (axis < 0)
      fail(ErrorCode::InvalidInput, "lastPosition names '{}', which has fewer than two axes", output);
    info->dims[axis] = 1;
    info->dimNames[axis].clear();
  }
  sliceOutput(model, main, info - main.outputInfo.begin());
}

}  // namespace plateau
