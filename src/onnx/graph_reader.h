#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/model.h"
#include "graph/problems.h"
#include "onnx/protobuf.h"
#include "onnx/tensor_reader.h"

namespace plateau::onnx {

// Domain to version. The default domain is "".
using Opsets = std::unordered_map<std::string, int>;
void readOpsetImport(FileWindow& window, FileRange message, Opsets& opsets);
// "" for either name of the default domain.
std::string domainOf(std::string written);
// Gives a node the version of its domain, and fails if Plateau does not know that version.
void setOpset(Node& node, const std::string& domain, const Opsets& opsets);
void checkAttributeCount(const Node& node, uint64_t count);

// Reads graphs and their nodes. A call to one of the model's functions is expanded where it stands, by
// reading the function's nodes again, and a Constant node becomes a weight.
class GraphReader {
 public:
  // See readModel for `problems`.
  GraphReader(FileWindow& window, Model& model, ProblemList* problems)
      : window_(window), model_(model), problems_(problems), tensors_(window, model) {}

  void addFunction(FileRange message);
  Graph* readMain(FileRange message, const Opsets& opsets);

 private:
  struct Scope;
  struct NodeProto;

  Graph* readGraph(FileRange message, const Scope& outer);
  void readNodes(FileRange message, int nodeField, Scope& scope);
  NodeProto readNodeProto(FileRange message, const Scope& scope);
  void addNode(const NodeProto& proto, const Scope& scope);
  void addConstant(const NodeProto& proto, const Scope& scope);
  void expandCall(const NodeProto& call, FileRange function, const Scope& caller);
  std::optional<Attribute> readAttribute(FileRange message, const Scope& scope);
  Value* readTensor(FileRange message);
  Value* readSparseTensor(FileRange message);
  ValueInfo readDeclaration(FileRange message);
  Value* unreadableTensor(std::string name);
  Value* listConstant(const Attribute& attribute);

  FileWindow& window_;
  Model& model_;
  ProblemList* problems_;
  TensorReader tensors_;
  // By operator and overload.
  std::unordered_map<std::string, FileRange> functions_;
  int nodeCount_ = 0;
};

}  // namespace plateau::onnx
