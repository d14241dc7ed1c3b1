#include "runtime/load/program_builder.h"

#include <algorithm>

namespace plateau {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(const Model& model, ConstantSlots& constants, Program& program)
      : constants_(constants), program_(program), locals_(model.valueCount()) {}

  Routine build(const Graph& graph, int firstSlot, int depth) {
    program_.depth = std::max(program_.depth, depth);
    Routine routine;
    routine.firstSlot = routine.endSlot = firstSlot;
    Frame frame{graph, routine, depth, firstSlot, {}};
    findLastReads(graph);
    for (const Value* input : graph.inputs) routine.inputs.push_back(define(frame, *input));
    for (const Value* input : graph.inputs) {
      if (localOf(input).lastRead == kNever) release(frame, *input, routine.unusedInputs);
    }
    routine.steps.reserve(graph.nodes.size());
    for (const Node* node : graph.nodes) routine.steps.push_back(buildStep(frame, *node));
    for (const Value* output : graph.outputs) routine.results.push_back(operandFor(output, true));
    if (depth == 0) assignUndoLogs(graph);
    return routine;
  }

 private:
  static constexpr int kNever = -1;

  struct Local {
    const Graph* graph = nullptr;  // The one that defines it.
    int slot = Operand::kNone;
    int lastRead = kNever;
    int lastReadCount = 0;
    // How often its elements are read, in any graph. A read in a loop counts twice.
    int elementReads = 0;
    Operand* overwriter = nullptr;
  };
  struct Frame {
    const Graph& graph;
    Routine& routine;
    int depth;
    int nextSlot;
    std::vector<int> freeSlots;
  };

  Local& localOf(const Value* value) { return locals_[value->id]; }

  void findLastReads(const Graph& graph) {
    int position = 0;
    const auto noteRead = [&](const Value* value) {
      Local& local = localOf(value);
      if (local.graph != &graph) return;
      local.lastReadCount = local.lastRead == position ? local.lastReadCount + 1 : 1;
      local.lastRead = position;
    };
    for (const Value* input : graph.inputs) localOf(input) = {&graph};
    for (const Node* node : graph.nodes) {
      forEachRead(*node, noteRead);
      for (const Value* output : node->outputs) localOf(output) = {&graph};
      ++position;
    }
    for (const Value* output : graph.outputs) noteRead(output);
  }

  // A step may overwrite an input only if no other would see that.
  void assignUndoLogs(const Graph& main) {
    for (const Value* input : main.inputs) {
      const Local& local = localOf(input);
      if (local.overwriter != nullptr && local.elementReads == 1 && program_.undoLogs < INT16_MAX)
        local.overwriter->undoLog = static_cast<int16_t>(program_.undoLogs++);
    }
  }

  int define(Frame& frame, const Value& value) {
    if (frame.freeSlots.empty()) frame.freeSlots.push_back(frame.nextSlot++);
    frame.routine.endSlot = std::max(frame.routine.endSlot, frame.nextSlot);
    localOf(&value).slot = frame.freeSlots.back();
    frame.freeSlots.pop_back();
    return localOf(&value).slot;
  }

  void release(Frame& frame, const Value& value, std::vector<int>& releases) {
    const int slot = std::exchange(localOf(&value).slot, Operand::kNone);
    if (slot == Operand::kNone) return;
    releases.push_back(slot);
    frame.freeSlots.push_back(slot);
  }

  Operand operandFor(const Value* value, bool needsElements) {
    if (value == nullptr) return {};
    if (needsElements) localOf(value).elementReads += loopDepth_ > 0 ? 2 : 1;
    if (localOf(value).slot != Operand::kNone) return {.slot = localOf(value).slot};
    require(value->constant != nullptr, "'{}' is used before it is made", value->name);
    return {.constant = constants_.slotFor(*value, needsElements)};
  }

  Step buildStep(Frame& frame, const Node& node) {
    const int position = static_cast<int>(frame.routine.steps.size());
    const auto diesHere = [&](const Value* value) {
      return localOf(value).graph == &frame.graph && localOf(value).lastRead == position;
    };
    Step step;
    step.op = node.instance;
    step.control = ControlFlow::of(node);
    step.name = node.name;
    step.opName = node.op;
    step.inputs.reserve(node.inputs.size());
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      Operand& operand =
          step.inputs.emplace_back(operandFor(input, !step.op->traits.readsShapeOnly.contains(index)));
      operand.isConsumed =
          operand.slot != Operand::kNone && diesHere(input) && localOf(input).lastReadCount == 1;
      if (input != nullptr && step.op->traits.overwritesState.contains(index))
        localOf(input).overwriter = &operand;
    }
    for (const Value* output : node.outputs) {
      Slot* home = output->constant != nullptr ? constants_.homeOf(*output) : nullptr;
      step.outputs.push_back({define(frame, *output), output->type,
                              localOf(output).lastRead != kNever || home != nullptr, home});
      // A dry run must not compute a derivation, whose inputs and output have no memory until the weights
      // load.
      step.decidesShapes |= output->decidesShapes && output->constant == nullptr;
    }
    if (step.control != nullptr) buildSubgraphs(frame, node, step);
    forEachRead(node, [&](const Value* value) {
      if (diesHere(value)) release(frame, *value, step.releases);
    });
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Result& result = step.outputs[index];
      if (!result.isWanted || result.home != nullptr) release(frame, *node.outputs[index], step.releases);
    }
    program_.mostInputs = std::max(program_.mostInputs, step.inputs.size());
    program_.mostOutputs = std::max(program_.mostOutputs, step.outputs.size());
    return step;
  }

  void buildSubgraphs(Frame& frame, const Node& node, Step& step) {
    forEachRead(node, [&](const Value* value) {
      if (localOf(value).slot != Operand::kNone) step.captures.push_back(localOf(value).slot);
    });
    std::ranges::sort(step.captures);
    step.captures.erase(std::ranges::unique(step.captures).begin(), step.captures.end());
    const auto addSubgraph = [&](const char* name) -> const Graph& {
      const Graph& graph = node.attributes.graph(name);
      const Routine& routine = step.subgraphs.emplace_back(build(graph, frame.nextSlot, frame.depth + 1));
      frame.routine.endSlot = std::max(frame.routine.endSlot, routine.endSlot);
      return graph;
    };
    if (step.control->kind == ControlFlow::Kind::If) {
      addSubgraph("then_branch");
      addSubgraph("else_branch");
      return;
    }
    if (node.op == "Scan" && node.opset < 9) unsupported("Scan of opset 8 is not supported in this form");
    ++loopDepth_;
    const Graph& body = addSubgraph("body");
    --loopDepth_;
    step.isCounted =
        step.control->kind == ControlFlow::Kind::Scan || (node.input(0) != nullptr && neverEndsEarly(body));
  }

  static bool neverEndsEarly(const Graph& body) {
    const Tensor* constant = body.outputs[0]->known();
    return body.outputs[0] == body.inputs[1] ||
           (constant != nullptr && constant->count() == 1 && constant->integerAt(0) != 0);
  }

  ConstantSlots& constants_;
  Program& program_;
  std::vector<Local> locals_;
  int loopDepth_ = 0;
};

}  // namespace

std::unique_ptr<Program> buildProgram(const Model& model, const Graph& graph, ConstantSlots& constants) {
  auto program = std::make_unique<Program>();
  program->main = ProgramBuilder(model, constants, *program).build(graph, 0, 0);
  for (const Value* input : graph.inputs) program->inputDecidesShapes.push_back(input->decidesShapes);
  return program;
}

}  // namespace plateau
