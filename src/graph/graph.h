#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/files.h"
#include "core/tensor.h"
#include "graph/attributes.h"

// The graph exists only while a model is compiled. The Model owns every part of it.
namespace plateau {

class Operator;
struct SymbolicTensor;
struct Node;

// Where a weight lies in the model's files.
struct WeightSource {
  FileRange range;
  // If not, the range is a whole TensorProto whose numbers must be decoded.
  bool isRaw = true;
};

// A value that is the same in every run. Its shape is always available. A small constant is *known*: its
// elements are in `bytes` while the model is compiled. A large one gets its elements when the weights are
// loaded, either from the file (`source`) or by running the node that produces it (a *derivation*).
struct Constant {
  Tensor tensor;  // Contiguous. `data` is set only if known.
  std::vector<std::byte> bytes;
  std::optional<WeightSource> source;
  // It is an updatable weight or is made from one, so it is never known.
  bool changes = false;
};

// Subgraphs use the values of outer graphs directly.
struct Value {
  std::string name;
  DataType type = DataType::Undefined;
  // Filled in on demand: ask passes/analysis/shapes.h.
  mutable std::shared_ptr<const SymbolicTensor> shape;
  mutable bool isShapeTried = false;
  Node* producer = nullptr;
  std::unique_ptr<Constant> constant;
  // How many node inputs and graph outputs refer to it.
  int uses = 0;
  // What a pass has put in its place.
  Value* replacement = nullptr;
  // A shape or a branch depends on its elements.
  bool decidesShapes = false;
  // Position among the model's values, for side tables.
  int id = 0;

  // The elements, if a pass may rely on them.
  const Tensor* known() const {
    return constant != nullptr && constant->tensor.data != nullptr ? &constant->tensor : nullptr;
  }
  const Shape* constantShape() const { return constant != nullptr ? &constant->tensor.shape : nullptr; }
};

// Passes never change a node: they make a new one and replace the old one's outputs.
struct Node {
  // "Conv" in the default domain, otherwise "com.microsoft.Gelu". Our own are "plateau.*".
  std::string op;
  // Never empty: a node without a name takes that of its first output.
  std::string name;
  // The version of the operator's domain that the model imports.
  int opset = 0;
  std::vector<Value*> inputs;  // Null where an optional input is left out.
  std::vector<Value*> outputs;
  Attributes attributes;
  Graph* graph = nullptr;
  // Made when the node's input types are known. Shared, as the session outlives the graph.
  std::shared_ptr<Operator> instance;
  bool removed = false;

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index = 0) const { return index < outputs.size() ? outputs[index] : nullptr; }
};

// A graph input or output as the file declares it.
struct ValueInfo {
  static constexpr int64_t kOpen = -1;

  std::string name;
  DataType type = DataType::Undefined;
  bool hasRank = false;
  Shape dims;
  std::vector<std::string> dimNames;  // One for each dimension, empty where it has none.
};

struct Graph {
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<ValueInfo> inputInfo;
  std::vector<ValueInfo> outputInfo;
  std::vector<Node*> nodes;  // Each after those that it depends on.
  // How many nodes have it as an attribute: two for a moment, when one replaces the other.
  int owners = 0;
};

// Calls `visit` with every value that a node reads: its inputs, and all that its subgraphs read.
void forEachRead(const Node& node, const std::function<void(Value*)>& visit);
// Calls `visit` with every node of a graph and of its subgraphs.
void forEachNode(const Graph& graph, const std::function<void(Node&)>& visit);

}  // namespace plateau
