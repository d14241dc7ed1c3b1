#include "runtime/load/inspection.h"

#include <algorithm>
#include <optional>
#include <set>

#include "core/narrow_types.h"
#include "graph/model.h"
#include "onnx/model_reader.h"
#include "ops/control/control_flow.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

// JavaScript has no arrays of these.
constexpr TypeSet kInnerTypes = kNarrowFloatTypes | kSubByteTypes;

bool isMissing(const Node& node) { return isInternalOperator(node.op) || findOperator(node.op) == nullptr; }

// Constructs the operator of every node, as a load does, and notes each failure.
//
// A node that fails gives its outputs no types, and the nodes after it cannot be constructed without any.
// So those types are guessed, and a failure that a wrong guess could explain is not reported.
class NodeChecker {
 public:
  NodeChecker(Model& model, ProblemList& problems)
      : model_(model), problems_(problems), isGuess_(model.valueCount()) {}

  void checkGraph(const Graph& graph) {
    for (Node* node : graph.nodes) {
      for (const Attribute& attribute : node->attributes) {
        if (attribute.graph == nullptr) continue;
        typeInputs(*node, *attribute.graph);
        checkGraph(*attribute.graph);
      }
      report(*node);
    }
  }

  // Leaves only the types that are certain.
  void forgetGuesses(const std::vector<Value*>& values) const {
    for (Value* value : values) {
      if (isGuess_[value->id]) value->type = DataType::Undefined;
    }
  }

 private:
  // These two are not inlined, as an Error is large and checkGraph is recursive.
  [[gnu::noinline]] void typeInputs(const Node& node, const Graph& subgraph) {
    const bool hasGuesses = !guessedInputs(node).empty();
    const bool fails = errorOf([&] { ControlFlow::typeSubgraphInputs(node); }).has_value();
    for (const Value* input : subgraph.inputs) isGuess_[input->id] = hasGuesses || fails;
  }

  [[gnu::noinline]] void report(const Node& node) {
    std::optional<Error> error = checkNode(node);
    if (!error) return;
    error->op.append(node.op);
    error->node.append(node.name);
    problems_.add(*error);
  }

  // A value that the reader or an earlier node left without a usable type starts as a guess of float32.
  bool isGuess(Value* value) {
    if (elementBits(value->type) == 0) {
      value->type = DataType::Float32;
      isGuess_[value->id] = true;
    }
    return isGuess_[value->id];
  }

  std::vector<Value*> guessedInputs(const Node& node) {
    std::vector<Value*> guesses;
    for (Value* input : node.inputs) {
      if (input != nullptr && isGuess(input)) guesses.push_back(input);
    }
    return guesses;
  }

  std::optional<Error> checkNode(const Node& node) {
    const std::vector<Value*> guesses = guessedInputs(node);
    // The reader has reported an opset that is out of range, and an attribute that it could not read.
    bool isCertain = guesses.empty() && onnx::isSupportedOpset(node);
    std::optional<Error> error;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.tensor != nullptr && attribute.tensor->type == DataType::Undefined) isCertain = false;
      if (attribute.graph == nullptr) continue;
      error = errorOf([&] { ControlFlow::typeSubgraphInputs(node); });
      for (Value* output : attribute.graph->outputs) isCertain &= !isGuess(output);
    }
    if (isMissing(node)) return errorOf([] { unsupported("the operator is not supported"); });
    if (!error) error = constructWithGuesses(node, guesses);
    for (const Value* output : node.outputs) isGuess_[output->id] = !isCertain;
    if (!error) return errorOf([&] { requireAttributesRead(node.attributes); });
    const bool mayBeTheGuess =
        error->code != ErrorCode::Unsupported || error->message.text().starts_with("input ");
    return isCertain || !mayBeTheGuess ? error : std::nullopt;
  }

  // Tries the guesses as they are, then with all of them changed to one type, and each of those again with
  // one more change. Returns the first error if nothing suits the operator.
  std::optional<Error> constructWithGuesses(const Node& node, const std::vector<Value*>& guesses) {
    using enum DataType;
    static constexpr DataType kLikely[] = {Float32, Int64, Int32, Bool, UInt8, sequenceOf(Float32)};
    constexpr size_t kMostChanged = 8;
    const std::optional<Error> first = construct(node);
    if (!first || guesses.empty()) return first;
    for (size_t common = 0; common <= std::size(kLikely); ++common) {
      for (size_t odd = 0; odd < std::min(guesses.size(), kMostChanged); ++odd) {
        const DataType before = guesses[odd]->type;
        for (const DataType type : kLikely) {
          guesses[odd]->type = type;
          if (!construct(node)) return std::nullopt;
        }
        guesses[odd]->type = before;
      }
      for (Value* guess : guesses) guess->type = kLikely[common % std::size(kLikely)];
    }
    return first;
  }

  std::optional<Error> construct(const Node& node) {
    return errorOf([&] {
      Setup setup(node, model_.strings);
      constructOperator(setup);
      for (size_t index = 0; index < node.outputs.size(); ++index)
        node.outputs[index]->type = setup.outputTypes()[index];
    });
  }

  Model& model_;
  ProblemList& problems_;
  // By Value::id.
  std::vector<bool> isGuess_;
};

void checkOutputs(const Graph& graph, ProblemList* problems) {
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const DataType type = graph.outputs[output]->type;
    if (!isSequence(type) && !kInnerTypes.contains(type)) continue;
    attempt(problems, [&] {
      unsupported("output '{}' is of type {}, which works only inside a graph", graph.outputInfo[output].name,
                  type);
    });
  }
}

}  // namespace

std::vector<std::string> missingOperators(const Graph& graph) {
  std::set<std::string> missing;
  forEachNode(graph, [&](const Node& node) {
    if (isMissing(node)) missing.insert(node.op);
  });
  return {missing.begin(), missing.end()};
}

void checkSignature(const Graph& graph, ProblemList* problems) {
  for (const ValueInfo& input : graph.inputInfo) {
    attempt(problems, [&] {
      if (input.type == DataType::Undefined)
        unsupported(
            "input '{}' is not a plain tensor: sequences and optionals work only inside a graph, and a map "
            "must hold float32",
            input.name);
      if (kInnerTypes.contains(input.type))
        unsupported("input '{}' is of type {}, which works only inside a graph", input.name, input.type);
      if (elementBits(input.type) == 0)
        unsupported("input '{}' has the element type {}, which is not supported", input.name, input.type);
    });
  }
  checkOutputs(graph, problems);
}

Inspection inspect(const Files& files) {
  ProblemList problems;
  std::unique_ptr<Model> model;
  try {
    model = onnx::readModel(files, &problems);
  } catch (Error& error) {
    if (error.code == ErrorCode::InvalidInput) error.code = ErrorCode::InvalidModel;
    throw;
  }
  Graph& main = *model->main;
  NodeChecker checker(*model, problems);
  checker.checkGraph(main);
  checker.forgetGuesses(main.outputs);
  checkSignature(main, &problems);
  return {.inputs = std::move(main.inputInfo),
          .outputs = std::move(main.outputInfo),
          .metadata = std::move(model->metadata),
          .externalLocations = std::move(model->externalLocations),
          .missingOperators = missingOperators(main),
          .problems = problems.take()};
}

}  // namespace plateau
