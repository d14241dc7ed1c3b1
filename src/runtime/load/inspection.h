#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/files.h"
#include "graph/graph.h"
#include "graph/problems.h"

namespace plateau {

// What a model's file declares, and the reasons for which a load would refuse it.
struct Inspection {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::string> externalLocations;
  std::vector<std::string> missingOperators;
  // What the reader and the operators' constructors refuse. The passes are not run.
  std::vector<Problem> problems;
};

// Reads the structure of file 0. Fails only if it cannot be read as a graph at all.
Inspection inspect(const Files& files);

// The operators that a graph uses and the runtime lacks, sorted.
std::vector<std::string> missingOperators(const Graph& graph);
// Checks that the main graph's inputs and outputs have types that a caller can pass. See `attempt`.
void checkSignature(const Graph& graph, ProblemList* problems = nullptr);

}  // namespace plateau
