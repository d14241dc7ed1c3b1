#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/string_table.h"
#include "graph/graph.h"

namespace plateau {

// Owns the graphs, nodes and values of one model.
class Model {
 public:
  Model();
  ~Model();

  Graph* addGraph();
  Node* addNode();
  Value* addValue(std::string name = {});
  // A constant whose elements come later.
  Value* addConstant(DataType type, const Shape& shape);
  // A known constant. Equal ones are the same value, so that what is made from them can be shared.
  Value* internConstant(const Tensor& contiguous);
  // Frees what passes have learnt of shapes.
  void forgetShapes();
  int valueCount() const { return static_cast<int>(values_.size()); }

  Graph* main = nullptr;
  // The initializers and Constant nodes of every graph, in the file's order.
  std::vector<Value*> weights;
  std::vector<std::string> externalLocations;
  std::vector<std::pair<std::string, std::string>> metadata;
  StringTable strings;

 private:
  std::vector<std::unique_ptr<Graph>> graphs_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
  std::unordered_map<std::string, Value*> interned_;
};

// Makes a constant known, and returns its elements to be filled in.
std::byte* allocateElements(Constant& constant);

// Whether a constant is small enough to be known at compile time. Integers decide shapes, so they may
// be larger than weights of other types.
bool isWorthKnowing(const Tensor& tensor);

}  // namespace plateau
