#pragma once

#include <functional>
#include <vector>

#include "graph/model.h"
#include "runtime/program.h"

// The steps of a load that read the model's files.
namespace plateau {

// A node that brings in a weight as the model gives it.
Node* addReadWeight(Model& model, const Files& files, Value& weight);

// Appends `node`, or one node for each part of its input if that is large and it can take it so. The node
// must stream its first input from a file, and write to a place that lasts from step to step.
void appendInParts(Model& model, Node& node, std::vector<Node*>& nodes);

struct WeightRead {
  int step = 0;
  // It may reach past the end of the file.
  FileRange range;
  // The step only copies the range to its output, with one read. So the bytes may be written there after the
  // step has run, as long as that is before the next.
  bool isCopy = false;
};

// All that the routine's steps will read, in their order.
void forEachWeightRead(const Routine& routine, const std::function<void(const WeightRead&)>& visit);

}  // namespace plateau
