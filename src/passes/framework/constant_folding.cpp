#include "passes/framework/constant_folding.h"

#include <algorithm>
#include <list>

#include "graph/long_list.h"
#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

constexpr uint64_t kKiB = 1024;
// Results that are larger than their inputs (Expand, a widening Cast) would undo a file's savings. They
// are folded only while each is small and all together are too.
constexpr uint64_t kLargestGrowth = 32 * kKiB;
constexpr uint64_t kTotalGrowth = 512 * kKiB;
constexpr uint64_t kFreeGrowth = 256;
// All results together may take this much, and a multiple of the weights' size: one weight may be scaled,
// reshaped and transposed, and each of those is a result.
constexpr uint64_t kBaseBudget = 4096 * kKiB;
constexpr uint64_t kBudgetPerWeightByte = 8;
constexpr int64_t kLargestScratch = 256 * kKiB;

template <typename T>
void appendList(std::string& key, std::span<const T> list) {
  const size_t size = list.size();
  key.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (size > 0) key.append(reinterpret_cast<const char*>(list.data()), list.size_bytes());
}

bool isFoldable(const Node& node) {
  const Traits& traits = node.instance->traits;
  if (traits.neverFold) return false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Value* input = node.inputs[index];
    if (input == nullptr) continue;
    if (input->constant == nullptr) return false;
    if (traits.readsValues.contains(index) && input->known() == nullptr) return false;
    // updateWeights computes this node again, and must not fail half way. Floats cannot make it fail, but
    // integers can, such as an index that is out of range.
    if (input->constant->changes && !isInternalOperator(node.op) && !kFloatTypes.contains(input->type))
      return false;
  }
  return std::ranges::none_of(node.outputs, [](const Value* output) { return isSequence(output->type); });
}

}  // namespace

// Runs one operator on constants, in the general heap.
class ConstantFolder::Frame : public CallFrame {
 public:
  explicit Frame(const Node& node) : node_(node), results(node.outputs.size()), plans_(node.outputs.size()) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      inputs_.push_back(input != nullptr ? &input->constant->tensor : nullptr);
      if (input == nullptr || node.instance->traits.readsShapeOnly.contains(index)) continue;
      hasElements &= input->known() != nullptr;
      changes |= input->constant->changes;
    }
    for (size_t index = 0; index < results.size(); ++index) {
      results[index].type = node.outputs[index]->type;
      plans_[index].tensor = &results[index];
      plans_[index].wanted = true;
    }
    inputs = inputs_;
    outputs = plans_;
  }

  void relayout(int input, const Strides& strides) override {
    Tensor& copy = copies_.emplace_back(*inputs_[input]);
    copy.strides = strides;
    if (copy.data != nullptr) {
      copy.data = allocate(copy.bytes());
      kernels::copy(*inputs_[input], copy);
    }
    inputs_[input] = &copy;
  }

  // Leaves `results` contiguous.
  void compute() {
    for (const OutputPlan& plan : plans_) {
      Tensor& result = *plan.tensor;
      result.data = plan.kind == OutputPlan::Kind::View
                        ? inputs_[plan.source]->data + byteSize(result.type, plan.offset)
                        : allocate(result.bytes());
    }
    scratch = allocate(scratchBytes);
    Compute call(*this);
    if (needsCompute()) node_.instance->compute(call);
    for (Tensor& result : results) {
      if (result.isContiguous()) continue;
      const Tensor strided =
          std::exchange(result, Tensor::contiguous(result.type, result.shape, allocate(result.bytes())));
      kernels::copy(strided, result);
    }
  }

 private:
  std::byte* allocate(uint64_t bytes) {
    std::byte* start = buffers_.emplace_back(static_cast<size_t>(bytes) + kScratchAlignment).data();
    return start + (-reinterpret_cast<uintptr_t>(start) & (kScratchAlignment - 1));
  }

  const Node& node_;

 public:
  std::vector<Tensor> results;
  bool hasElements = true;
  bool changes = false;

 private:
  std::vector<OutputPlan> plans_;
  std::vector<const Tensor*> inputs_;
  std::list<Tensor> copies_;
  std::vector<std::vector<std::byte>> buffers_;
};

std::string recipeOf(const Node& node) {
  std::vector<int64_t> numbers{node.opset, std::ssize(node.outputs)};
  for (const Value* input : node.inputs) numbers.push_back(input != nullptr ? input->id : -1);
  std::string key;
  appendList<char>(key, node.op);
  appendList<int64_t>(key, numbers);
  for (const Attribute& attribute : node.attributes) {
    appendList<char>(key, attribute.name);
    appendList<int64_t>(key, attribute.ints);
    appendList<float>(key, attribute.floats);
    const int sizes[] = {static_cast<int>(attribute.strings.size()),
                         attribute.tensor != nullptr ? attribute.tensor->id : -1};
    appendList<int>(key, sizes);
    if (attribute.longList != nullptr) appendList<uint64_t>(key, {&attribute.longList->position, 1});
    for (const std::string& text : attribute.strings) appendList<char>(key, text);
  }
  return key;
}

ConstantFolder::ConstantFolder(Model& model)
    : model_(model), bytesLeft_(kBaseBudget), growthLeft_(kTotalGrowth) {
  for (const Value* weight : model.weights)
    bytesLeft_ += kBudgetPerWeightByte * weight->constant->tensor.bytes();
}

std::vector<Value*> ConstantFolder::fold(const Node& node) {
  if (!isFoldable(node)) return {};
  if (node.op == "Identity") return node.inputs;
  const auto [entry, isNew] = results_.try_emplace(recipeOf(node));
  try {
    if (isNew) entry->second = foldAnew(node);
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory) throw;
  }
  return entry->second;
}

std::vector<Value*> ConstantFolder::foldAnew(const Node& node) {
  Frame frame(node);
  frame.prepare(*node.instance);
  uint64_t bytes = 0;
  bool isSmall = frame.scratchBytes <= kLargestScratch;
  for (const Tensor& result : frame.results) {
    if (result.type == DataType::Undefined) return {};
    bytes += result.bytes();
    isSmall &= isWorthKnowing(result);
  }
  const bool computesNow = frame.hasElements && isSmall;
  if ((!computesNow && node.instance->traits.sizeDependsOnData) || !spendOn(node, bytes)) return {};
  if (!computesNow) return recordDerivation(node, frame);
  frame.compute();
  std::vector<Value*> constants;
  for (const Tensor& result : frame.results) constants.push_back(model_.internConstant(result));
  return constants;
}

bool ConstantFolder::spendOn(const Node& node, uint64_t outputBytes) {
  // A packed weight is a little larger than its source, but is always folded: else every run would pack it.
  if (isInternalOperator(node.op) && node.op.contains("Pack")) return true;
  uint64_t inputBytes = 0;
  for (const Value* input : node.inputs) inputBytes += input != nullptr ? input->constant->tensor.bytes() : 0;
  const uint64_t growth = outputBytes > inputBytes + kFreeGrowth ? outputBytes - inputBytes : 0;
  if (outputBytes > bytesLeft_ || growth > std::min(kLargestGrowth, growthLeft_)) return false;
  bytesLeft_ -= outputBytes;
  growthLeft_ -= growth;
  return true;
}

std::vector<Value*> ConstantFolder::recordDerivation(const Node& node, const Frame& frame) {
  Node* derivation = model_.addNode();
  *derivation = node;
  derivation->graph = nullptr;
  for (size_t index = 0; index < frame.results.size(); ++index) {
    Value* constant = model_.addConstant(frame.results[index].type, frame.results[index].shape);
    constant->producer = derivation;
    constant->constant->changes = frame.changes;
    derivation->outputs[index] = constant;
  }
  return derivation->outputs;
}

}  // namespace plateau
