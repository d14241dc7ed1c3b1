#include "runtime/load/file_steps.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "onnx/tensor_reader.h"
#include "ops/framework/partwise.h"

namespace plateau {
namespace {

// JavaScript holds a few parts at a time.
constexpr int64_t kPartBytes = int64_t{2} << 20;

class ReadWeight : public Operator {
 public:
  ReadWeight(const Files& files, const Constant& constant)
      : source(constant.source), files_(files), shape_(constant.tensor.shape), listed_(constant.bytes) {}

  void prepare(Prepare& call) override { call.output(0, shape_); }
  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    if (source) return onnx::readWeight(files_, *source, output.type, output.data);
    std::copy_n(listed_.data(), output.bytes(), output.data);
  }

  const std::optional<WeightSource> source;

 private:
  const Files& files_;
  Shape shape_;
  // The elements of a Constant node that lists them in an attribute.
  std::vector<std::byte> listed_;
};

class OnePart : public Operator {
 public:
  OnePart(std::shared_ptr<PartwiseOperator> whole, PartwiseOperator::Part part)
      : part(part), whole_(std::move(whole)) {
    traits = whole_->traits;
  }

  void prepare(Prepare& call) override { whole_->prepare(call); }
  void compute(Compute& call) override { whole_->computePart(call, part); }

  const PartwiseOperator::Part part;

 private:
  std::shared_ptr<PartwiseOperator> whole_;
};

}  // namespace

Node* addReadWeight(Model& model, const Files& files, Value& weight) {
  Node* node = model.addNode();
  node->op = "plateau.ReadWeight";
  node->name = weight.name;
  node->outputs = {&weight};
  node->instance = std::make_shared<ReadWeight>(files, *weight.constant);
  return node;
}

void appendInParts(Model& model, Node& node, std::vector<Node*>& nodes) {
  const auto whole = std::dynamic_pointer_cast<PartwiseOperator>(node.instance);
  const auto bytes = static_cast<int64_t>(node.inputs[0]->constant->tensor.bytes());
  if (whole == nullptr || bytes <= kPartBytes) return nodes.push_back(&node);
  // The operator was prepared when the derivation was recorded.
  const int64_t unitBytes = whole->partUnitBytes();
  const int64_t partBytes = std::max<int64_t>(kPartBytes / unitBytes, 1) * unitBytes;
  for (int64_t begin = 0; begin < bytes; begin += partBytes) {
    Node* part = nodes.emplace_back(model.addNode());
    part->op = node.op;
    part->name = node.name;
    part->inputs = node.inputs;
    part->outputs = node.outputs;
    part->instance =
        std::make_shared<OnePart>(whole, PartwiseOperator::Part{begin, std::min(begin + partBytes, bytes)});
  }
}

void forEachWeightRead(const Routine& routine, const std::function<void(const WeightRead&)>& visit) {
  for (int index = 0; index < std::ssize(routine.steps); ++index) {
    const Step& step = routine.steps[index];
    if (const auto* read = dynamic_cast<const ReadWeight*>(step.op.get()); read != nullptr && read->source) {
      FileRange range = read->source->range;
      if (!read->source->isRaw) range.length += onnx::FileWindow::kBytes;
      visit({index, range, read->source->isRaw});
    }
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const Slot* constant = step.inputs[input].constant;
      if (constant == nullptr || constant->unread == nullptr || !step.op->traits.streams.contains(input))
        continue;
      FileRange range = *constant->unread;
      if (const auto* one = dynamic_cast<const OnePart*>(step.op.get()); one != nullptr && input == 0) {
        range.offset += one->part.begin;
        range.length = one->part.end - one->part.begin;
      }
      visit({index, range});
    }
  }
}

}  // namespace plateau
