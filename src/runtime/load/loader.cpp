#include "runtime/load/loader.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "memory/pool.h"
#include "onnx/model_reader.h"
#include "onnx/tensor_reader.h"
#include "passes/analysis/scan_output_shapes.h"
#include "passes/analysis/shape_dependencies.h"
#include "passes/framework/constant_folding.h"
#include "passes/pipeline.h"
#include "runtime/estimate/room_check.h"
#include "runtime/load/inspection.h"
#include "runtime/load/last_position.h"
#include "runtime/load/weights.h"
#include "runtime/run/stream.h"

namespace plateau {
namespace {

// Operators report bad arguments as InvalidInput. During a load those come from the file, so the model is at
// fault.
template <typename Work>
auto blamingTheModel(const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.code == ErrorCode::InvalidInput) error.code = ErrorCode::InvalidModel;
    throw;
  }
}

// Sibling subgraphs may use one name for different weights. Later ones become "name#2" and so on.
std::vector<Value*> nameFloatWeights(const Model& model) {
  std::vector<Value*> weights;
  std::unordered_map<std::string, int> counts;
  for (Value* weight : model.weights) {
    if (!kFloatTypes.contains(weight->type)) continue;
    const std::string name = weight->name;
    while (counts[weight->name]++ > 0) weight->name = name + '#' + std::to_string(counts[name]);
    weights.push_back(weight);
  }
  return weights;
}

// A program keeps room for one stream's tables, which would otherwise be stuck among the movable allocations.
uint64_t streamTableBytes(const Session& session) {
  constexpr uint64_t kChunks = 4;
  return sizeof(Stream) + session.inputs().size() * (sizeof(Stream::Held) + sizeof(int)) +
         session.outputs().size() * sizeof(int) + kChunks * Allocation::footprint(0);
}

// The names in the options are in the heap too while a model is compiled.
uint64_t optionBytes(const CompileOptions& options) {
  uint64_t bytes = 0;
  for (const auto* names : {&options.updatable, &options.lastPosition}) {
    for (const std::string& name : *names) bytes += Allocation::footprint(name.size());
  }
  return bytes;
}

}  // namespace

// The graph lies at the far side of the free memory from the program, so that it leaves no gap behind.
Loader::Loader(Heap& heap, const Files& files)
    : heap_(heap), files_(files), programEnd_(heap.endForProgram()) {
  PoolScope pool(heap, {.anchor = opposite(programEnd_)});
  model_ = blamingTheModel([&] { return onnx::readModel(files); });
  floatWeights_ = nameFloatWeights(*model_);
  graphBytes_ = pool.close().reachedBytes;
}

std::vector<std::string> Loader::missingOperators() const { return plateau::missingOperators(*model_->main); }

void Loader::forEachSmallExternal(const std::function<void(const FileRange&)>& visit) const {
  for (const Value* weight : model_->weights) {
    const Constant& constant = *weight->constant;
    if (constant.source && constant.source->range.file != 0 && isWorthKnowing(constant.tensor))
      visit(constant.source->range);
  }
}

std::vector<NamedWeight> Loader::checkpointWeights() const {
  std::vector<NamedWeight> weights;
  for (const Value* weight : floatWeights_) {
    onnx::checkWeight(files_, *model_, *weight);
    if (weight->constant->source) onnx::checkElements(files_, *weight->constant->source);
    weights.push_back({weight->name, Tensor::contiguous(weight->type, *weight->constantShape())});
  }
  return weights;
}

void Loader::readCheckpointWeight(int index, std::byte* destination) const {
  const Constant& constant = *floatWeights_[index]->constant;
  if (constant.source) return onnx::readWeight(files_, *constant.source, constant.tensor.type, destination);
  std::copy_n(constant.bytes.data(), constant.tensor.bytes(), destination);
}

std::vector<Value*> Loader::chooseUpdatable(Model& model, const CompileOptions& options) const {
  if (!options.allUpdatable && options.updatable.empty()) return {};
  markShapeDependencies(model, false);
  std::set<std::string> named(options.updatable.begin(), options.updatable.end());
  std::vector<Value*> chosen;
  for (Value* weight : floatWeights_) {
    const bool isNamed = named.erase(weight->name) > 0;
    require(!isNamed || !weight->decidesShapes,
            "'{}' cannot be updatable, since it decides a shape or a branch", weight->name);
    if (!isNamed && (!options.allUpdatable || weight->decidesShapes)) continue;
    weight->constant->changes = true;
    weight->constant->tensor.data = nullptr;
    chosen.push_back(weight);
  }
  if (!named.empty())
    fail(ErrorCode::InvalidInput, "updatable names '{}', which is no float weight of the model",
         *named.begin());
  return chosen;
}

// Reads the small weights, so that passes can see their elements. Equal ones become one value.
void Loader::bringInSmallWeights(Model& model, Rewriter& rewriter) const {
  for (Value* weight : model.weights) {
    onnx::checkWeight(files_, model, *weight);
    Constant& constant = *weight->constant;
    if (constant.changes || weight->uses == 0 || !isWorthKnowing(constant.tensor)) continue;
    if (constant.source) onnx::readWeight(files_, *constant.source, weight->type, allocateElements(constant));
    rewriter.replace(weight, rewriter.constant(constant.tensor));
    constant.tensor.data = nullptr;
    constant.bytes = std::vector<std::byte>();
  }
}

std::unique_ptr<Session> Loader::compile(const CompileOptions& options) {
  PoolScope pool(heap_, {.anchor = programEnd_, .expectedBytes = options.expectedBytes});
  std::unique_ptr<Session> session = makeSession(options);
  const PoolScope::Figures figures = pool.close(streamTableBytes(*session));
  session->side_ = figures.side;
  session->needs_ = {.graphBytes = graphBytes_ + optionBytes(options),
                     .compileBytes = figures.reachedBytes,
                     .programBytes = figures.keptBytes};
  return session;
}

std::unique_ptr<Session> Loader::makeSession(const CompileOptions& options) {
  const std::vector<std::string> missing = missingOperators();
  std::unique_ptr<Model> model = std::move(model_);
  if (!missing.empty()) {
    Message list;
    for (const std::string& op : missing) list.format(list.empty() ? "{}" : ", {}", {op});
    unsupported("the model needs operators that are not supported: {}", list.text());
  }
  for (const std::string& output : options.lastPosition) keepLastPosition(*model, output);
  std::unique_ptr<Session> session(new Session(heap_));
  {
    ConstantFolder folder(*model);
    Rewriter rewriter(*model, folder);
    checkSignature(*model->main);
    blamingTheModel([&] { rewriter.instantiateAll(); });
    checkSignature(*model->main);
    const std::vector<Value*> updatable = chooseUpdatable(*model, options);
    blamingTheModel([&] {
      bringInSmallWeights(*model, rewriter);
      runPasses(rewriter, options.optimize, options.quantizeActivations);
      inferScanOutputShapes(*model);
      // The program then fills the room that they took, instead of lying beyond it.
      model->forgetShapes();
      markShapeDependencies(*model, true);
      session->weights_ = std::make_unique<Weights>(heap_, files_);
      session->program_ = buildProgram(*model, *model->main, *session->weights_);
      session->weights_->plan(*model, updatable);
    });
  }
  Graph& main = *model->main;
  for (size_t output = 0; output < main.outputs.size(); ++output)
    main.outputInfo[output].type = main.outputs[output]->type;
  // Copies, since a move would keep the graph's pool alive.
  session->inputs_ = main.inputInfo;
  session->outputs_ = main.outputInfo;
  session->metadata_ = model->metadata;
  for (uint32_t index = 0; index < model->strings.size(); ++index)
    session->strings_.intern(model->strings[index]);
  model.reset();
  floatWeights_ = std::vector<Value*>();
  session->program_->maxLoopTrips = options.maxLoopTrips;
  session->live_ = std::make_unique<LiveRun>(*session->program_, heap_);
  session->dry_ = std::make_unique<DryRun>(*session->program_);
  session->room_ = std::make_unique<RoomCheck>(*session->program_, heap_, session->inputs_);
  return session;
}

}  // namespace plateau
