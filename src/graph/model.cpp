#include "graph/model.h"

#include <algorithm>

#include "core/error.h"

namespace plateau {

Model::Model() = default;
Model::~Model() = default;

Graph* Model::addGraph() { return graphs_.emplace_back(std::make_unique<Graph>()).get(); }

Node* Model::addNode() { return nodes_.emplace_back(std::make_unique<Node>()).get(); }

Value* Model::addValue(std::string name) {
  Value* value = values_.emplace_back(std::make_unique<Value>()).get();
  value->name = std::move(name);
  value->id = valueCount() - 1;
  return value;
}

void Model::forgetShapes() {
  for (const std::unique_ptr<Value>& value : values_) value->shape.reset();
}

Value* Model::addConstant(DataType type, const Shape& shape) {
  shape.count();
  Value* value = addValue();
  value->type = type;
  value->constant = std::make_unique<Constant>();
  value->constant->tensor = Tensor::contiguous(type, shape);
  return value;
}

Value* Model::internConstant(const Tensor& contiguous) {
  const auto bytes = static_cast<size_t>(contiguous.bytes());
  std::string key{static_cast<char>(contiguous.type), static_cast<char>(contiguous.rank())};
  key.append(reinterpret_cast<const char*>(contiguous.shape.begin()), contiguous.rank() * sizeof(int64_t));
  if (bytes > 0) key.append(contiguous.as<char>(), bytes);
  Value*& value = interned_[key];
  if (value == nullptr) {
    value = addConstant(contiguous.type, contiguous.shape);
    std::copy_n(contiguous.data, bytes, allocateElements(*value->constant));
  }
  return value;
}

std::byte* allocateElements(Constant& constant) {
  const uint64_t bytes = constant.tensor.bytes();
  if (bytes > INT32_MAX)
    fail(ErrorCode::Limit, "a constant of {} bytes is too large for an attribute", bytes);
  // At least one byte, since a null pointer means unknown.
  constant.bytes.resize(std::max<size_t>(bytes, 1));
  return constant.tensor.data = constant.bytes.data();
}

bool isWorthKnowing(const Tensor& tensor) {
  constexpr TypeSet kShapeTypes{DataType::Int32, DataType::Int64, DataType::Bool};
  return tensor.bytes() <= (kShapeTypes.contains(tensor.type) ? 8192 : 256);
}

}  // namespace plateau
