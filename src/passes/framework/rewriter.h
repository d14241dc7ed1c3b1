#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/model.h"

namespace plateau {

class ConstantFolder;

// How a pass reads and changes the graph. It keeps types and use counts true, and drops nodes
// that nothing needs.
//
// A node whose inputs are all constant is folded as it is emitted: computed at once if it is small,
// and otherwise recorded as a derivation that runs when the weights load and when they are updated.
// So a pass scales or packs a weight by emitting the node that does it. Equal derivations are shared.
class Rewriter {
 public:
  using Values = std::vector<Value*>;

  Rewriter(Model& model, ConstantFolder& folder) : model_(model), folder_(folder) {}

  // Adds a node before the one being visited, under that one's name. An ONNX operator has the meaning
  // of the newest opset.
  Value* emit(std::string_view op, const Values& inputs, const Attributes& attributes = {});
  Values emitMany(std::string_view op, const Values& inputs, int outputs, const Attributes& attributes = {});
  // The operator, opset and number of outputs of `original`, on other inputs.
  Values emitLike(const Node& original, const Values& inputs, const Attributes& attributes);
  // A Cast, or the value itself if it has that type.
  Value* cast(Value* value, DataType type);
  // Everything that reads `output`, an output of the node being visited, reads `replacement` instead.
  void replace(Value* output, Value* replacement);
  void replaceOutputs(const Node& node, const Values& replacements);

  Value* constant(const Tensor& contiguous) { return model_.internConstant(contiguous); }
  // Rank 0, of any number type.
  Value* scalar(double value, DataType type = DataType::Float32);
  // Rank 1, int64.
  Value* integers(const Shape& values);

  // A subgraph for an attribute. `build` gets its inputs, emits its nodes and returns its outputs.
  Graph* subgraph(const std::vector<DataType>& inputTypes, const std::function<Values(const Values&)>& build);
  // Moves the nodes of `body` here, reading `arguments` for its inputs, and returns its results.
  Values inlineGraph(Graph& body, const Values& arguments);

  const Graph& mainGraph() const { return *model_.main; }
  // The node of this graph that makes `value`, if it is an `op` (or any, if that is empty). `value`
  // may be null. A constant has none: see derivation.
  const Node* producer(const Value* value, std::string_view op = {}) const;
  // The same, but only if nothing else reads `value`, so that fusing the node removes it.
  const Node* soleProducer(const Value* value, std::string_view op = {}) const;
  // The recorded `op` that makes a constant, such as the Transpose of a weight.
  static const Node* derivation(const Value* value, std::string_view op);
  // The element of a known constant that has exactly one. Mind its rank: that may still broadcast.
  static std::optional<double> knownScalar(const Value* value);
  static std::optional<Shape> knownIntegers(const Value* value);

  // Gives every node its operator and every value its type, adding the casts that operators ask for.
  void instantiateAll();
  // Shows every node to `rule`, after folding it if it can be.
  void sweep(const std::function<void(Rewriter&, const Node&)>& rule);

 private:
  template <typename Visit>
  void walk(Graph& graph, const Visit& visit);
  Values add(std::string_view op, int opset, const Values& inputs, size_t outputs,
             const Attributes& attributes);
  Values instantiate(Node& node);
  void instantiateGraph(Graph& graph);
  void sweepGraph(Graph& graph, const std::function<void(Rewriter&, const Node&)>& rule);
  Value* implicitCast(Value* value, DataType type);
  template <typename T>
  Value* scalarOf(T element, DataType type) {
    return constant(Tensor::contiguous(type, {}, &element));
  }
  void dropUnused(Graph& graph);
  void remove(Node& node);

  Model& model_;
  ConstantFolder& folder_;
  Graph* graph_ = nullptr;
  const Node* visiting_ = nullptr;
  bool folds_ = false;
};

}  // namespace plateau
