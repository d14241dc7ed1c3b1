#pragma once

#include <string>
#include <unordered_map>

#include "graph/model.h"
#include "onnx/protobuf.h"

namespace plateau::onnx {

// Reads each TensorProto's type and shape, and notes where its numbers lie in the files. Only the elements of
// a string tensor are read at once.
class TensorReader {
 public:
  TensorReader(FileWindow& window, Model& model) : window_(window), model_(model) {}

  // A constant under the tensor's own name.
  Value* read(FileRange message);
  // The same for a SparseTensorProto, which becomes dense as its elements are read.
  Value* readSparse(FileRange message);

 private:
  FileRange externalRange(FileRange message, uint64_t bytes);
  void readStrings(FileRange message, Constant& constant);

  FileWindow& window_;
  Model& model_;
  std::unordered_map<std::string, int> files_;
};

// Fails if a weight's external file is too short for it.
void checkWeight(const Files& files, const Model& model, const Value& weight);
// Fails if a weight lists more or fewer elements than its shape has. It reads them all.
void checkElements(const Files& files, const WeightSource& source);
// Writes a weight's elements. Allocates nothing. Once both checks have passed, only a file's read can fail.
void readWeight(const Files& files, const WeightSource& source, DataType type, std::byte* destination);

}  // namespace plateau::onnx
