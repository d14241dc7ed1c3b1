#include "runtime/estimate/dry_run.h"

#include <algorithm>
#include <utility>

#include "runtime/estimate/dry_loop.h"
#include "runtime/run/stream.h"

namespace plateau {
namespace {

// A dry run never pauses, so one reserve serves every session.
alignas(RunRegion::kAlignment) std::byte reserve[112 * 1024 + Heap::kGuardBytes];

// Loops are followed trip by trip for this many steps, and then as long again with trips that stand
// for many. Past that, what they give is unknown.
constexpr int64_t kLoopSteps = 200'000;
constexpr int64_t kQuickLoopSteps = 500;
constexpr uint64_t kQuickBytes = 512;

// The layout of a state that has the strides of its capacity, and may or may not fill it.
Layout layoutOfState(const Tensor& largest, const Exprs& dims) {
  Layout layout = Layout::of(largest);
  for (int position = 1; position < layout.order.rank(); ++position) {
    if (!dims[layout.order[position]].isConstant()) layout.gaps |= 1U << layout.order[position - 1];
  }
  layout.doubt(Layout::Certainty::GapsMayClose);
  return layout;
}

}  // namespace

DryRun::DryRun(const Program& program)
    : Evaluator(program, std::span(reserve, sizeof reserve - Heap::kGuardBytes), nullptr), symbols_(slots_) {}

template <typename Start>
Findings DryRun::complete(const Premises& premises, const Start& start) {
  Ledger ledger(premises);
  ledger_ = &ledger;
  stepsLeft_ = premises.isQuick ? kQuickLoopSteps : kLoopSteps;
  steps_.computeUpTo(premises.isQuick ? kQuickBytes : UINT64_MAX);
  const auto cleanUp = [&] {
    end();
    symbols_.clear();
    trustedStates_ = std::vector<int>();
    ledger_ = nullptr;
  };
  try {
    runMain(start());
  } catch (...) {
    cleanUp();
    throw;
  }
  cleanUp();
  return std::move(ledger.findings);
}

Findings DryRun::run(const RunInputs& inputs, const Premises& premises) {
  return complete(premises, [&] {
    begin(inputs);
    applyPremises();
    return Frames();
  });
}

Findings DryRun::resume(const LiveRun& live, const Premises& premises) {
  return complete(premises, [&] {
    follow(live);
    return live.frames();
  });
}

void DryRun::applyPremises() {
  const std::span<const Premises::Input> premised = ledger_->premises.inputs;
  const Routine& main = program_.main;
  for (size_t input = 0; input < main.inputs.size(); ++input) {
    if (std::ranges::binary_search(main.unusedInputs, main.inputs[input])) continue;
    Slot& slot = slots_[main.inputs[input]];
    if (!premised.empty()) slot.openAxes |= premised[input].openAxes;
    slot.isGuess = slot.openAxes != 0;
    if (slot.isGuess || !slot.hasShape) ledger_->blame(edges_.inputs().declared[input].name);
    const bool varies = !premised.empty() && !premised[input].dims.empty();
    const bool hidesShapes = program_.inputDecidesShapes[input] && !slot.hasElements;
    if (!slot.hasShape || skipsData() || !(varies || hidesShapes)) continue;

    SymbolicTensor tensor = SymbolicSlots::describe(slot);
    const Strides strides = slot.tensor.strides;
    if (varies) tensor.dims = premised[input].dims;
    if (varies && slot.state >= 0) tensor.layout = layoutOfState(slot.tensor, tensor.dims);
    tensor.elements = hidesShapes && tensor.isSmall() ? tensor.listElements() : Exprs();
    symbols_.assign(slot, std::move(tensor));
    slot.tensor.strides = strides;
  }
}

void DryRun::runMain(Frames resumed) {
  const Routine& main = program_.main;
  Findings& findings = ledger_->findings;
  const size_t first = resumed.empty() ? 0 : resumed[0].next;
  std::optional<Tracer> tracer;
  if (ledger_->premises.trace != nullptr) tracer.emplace(*ledger_->premises.trace, main, first, slots_);
  for (size_t position = first; position < main.steps.size(); ++position) {
    const Step& step = main.steps[position];
    const Frames inner = resumed.empty() ? resumed : std::exchange(resumed, {}).subspan(1);
    if (edges_.isNeeded(position)) {
      const bool wasKnown = !findings.isPartial;
      std::optional<size_t> revealing;
      if (tracer || (wasKnown && skipsData()))
        revealing = findRevealingStep(position, tracer ? &*tracer : nullptr);
      if (tracer) tracer->beforeStep(step);
      runStep(step, inner);
      if (tracer) tracer->afterStep(step, costs_);
      if (wasKnown && findings.isPartial)
        findings.knownSteps = std::max(revealing.value_or(position), first) + 1;
      for (const Result& output : step.outputs)
        findings.largestBytes =
            std::max(findings.largestBytes, SymbolicSlots::heldBytes(slots_[output.slot]));
    }
    slots_.release(step.releases);
    if (tracer) tracer->afterReleases(step);
    symbols_.collect();
    if (findings.isPartial && ledger_->premises.stopsEarly) {
      findings.forecast.runBytes = peakBytes();
      return;
    }
  }
  if (tracer) tracer->beforeEnd(edges_.inputs().stream != nullptr);
  finish();
  if (tracer) tracer->afterEnd();
  findings.forecast.runBytes = tracer ? tracer->peakBytes() : peakBytes();
}

// The last of the steps that give this one elements which only data decides, and which its prepare reads. A
// live run can plan no further than that, so the tracer is told of each.
std::optional<size_t> DryRun::findRevealingStep(size_t position, Tracer* tracer) {
  const std::vector<Step>& steps = program_.main.steps;
  const Step& step = steps[position];
  std::optional<size_t> last;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const int slot = step.inputs[input].slot;
    if (slot == Operand::kNone || !step.op->traits.readsValues.contains(input) || slots_[slot].hasElements)
      continue;
    const SymbolicTensor* symbolic = slots_[slot].symbolic;
    if (symbolic != nullptr && !symbolic->elements.empty() && (symbolic->sources() & Expr::kData) == 0)
      continue;
    for (size_t maker = position; maker-- > 0;) {
      if (!std::ranges::contains(steps[maker].outputs, slot, &Result::slot)) continue;
      if (tracer != nullptr) tracer->setApart(maker);
      last = std::max(last.value_or(0), maker);
      break;
    }
  }
  return last;
}

void DryRun::runRoutine(const Routine& routine, Frames resumed) {
  stepsLeft_ -= std::ssize(routine.steps) + 1;
  for (size_t index = resumed.empty() ? 0 : resumed[0].next; index < routine.steps.size(); ++index) {
    const Frames inner = resumed.empty() ? resumed : std::exchange(resumed, {}).subspan(1);
    runStep(routine.steps[index], inner);
    slots_.release(routine.steps[index].releases);
    symbols_.collect();
  }
}

void DryRun::forgetOutputs(const Step& step) {
  for (const Result& output : step.outputs) {
    Slot& slot = slots_[output.slot];
    slots_.clear(slot);
    slot.hasShape = slot.hasElements = false;
  }
}

void DryRun::runStep(const Step& step, Frames resumed) {
  bool hasShapes = true;
  bool isGuess = false;
  Expr::Sources sources = 0;
  for (const Operand& operand : step.inputs) {
    const Slot* slot = slots_.of(operand);
    if (slot == nullptr) continue;
    hasShapes &= slot->hasShape;
    isGuess |= slot->isGuess;
    if (slot->symbolic != nullptr) sources |= slot->symbolic->sources();
  }
  // Whatever left an input without a shape has been blamed already.
  if (!hasShapes) return forgetOutputs(step);
  try {
    if (step.control == nullptr) {
      runOperator(step);
    } else if (stepsLeft_ < -kLoopSteps) {
      ledger_->blame(step.name);
      forgetOutputs(step);
    } else if (step.control->kind == ControlFlow::Kind::If) {
      runIf(step, resumed);
    } else {
      DryLoop(*this, step).run(resumed);
    }
  } catch (Error& error) {
    steps_.clearTemporaries();
    for (const Routine& routine : step.subgraphs) slots_.clearRoutine(routine);
    forgetOutputs(step);
    if (error.code == ErrorCode::OutOfMemory) throw;
    // A real run may well work where a guess does not, or where only the largest of many passes a limit.
    if (isGuess) return;
    if (error.code == ErrorCode::Limit && sources != 0) return ledger_->blame(step.name, sources);
    error.locate(step.name, step.opName);
    throw;
  }
  for (const Result& output : step.outputs) {
    if (!isGuess) break;
    slots_[output.slot].isGuess = true;
    slots_[output.slot].openAxes = UINT16_MAX;
  }
}

void DryRun::runOperator(const Step& step) {
  const Traits& traits = step.op->traits;
  bool isSymbolic = false;
  bool lacksShapeElements = false;
  bool lacksElements = false;
  Expr::Sources sources = 0;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const Slot* slot = slots_.of(step.inputs[input]);
    if (slot == nullptr) continue;
    isSymbolic |= slot->symbolic != nullptr;
    if (slot->symbolic != nullptr) sources |= slot->symbolic->sources();
    if (slot->hasElements || traits.readsShapeOnly.contains(input)) continue;
    lacksElements = true;
    lacksShapeElements |= traits.readsValues.contains(input);
  }
  const bool isOpen = isSymbolic || lacksShapeElements || traits.sizeDependsOnData;
  if (!isSymbolic && !lacksElements && traits.sizeDependsOnData && steps_.tryToCompute(step)) return;
  if (!isOpen && (skipsData() || !(lacksElements && step.decidesShapes))) {
    steps_.run(step);
    costs_ = steps_.costs();
    return;
  }
  if (!skipsData() && SymbolicStep(step, slots_, symbols_, *ledger_).run(trustedStates_, costs_)) return;
  ledger_->blame(step.name, sources);
  forgetOutputs(step);
}

// Adds what a branch gives to `results`. A branch that rejects its inputs cannot be the one that a
// successful run takes, so it adds nothing, and the result is false.
bool DryRun::tryBranch(const Step& step, const Routine& branch, std::vector<Summary>& results) {
  try {
    runRoutine(branch);
  } catch (const Error& error) {
    slots_.clearRoutine(branch);
    if (error.code == ErrorCode::OutOfMemory || (results.empty() && &branch == &step.subgraphs.back())) throw;
    return false;
  }
  bool areAlike = true;
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    Summary summary = SymbolicSlots::summarize(*slots_.of(branch.results[output]));
    if (output == results.size()) {
      results.push_back(std::move(summary));
    } else {
      areAlike &= results[output].include(summary);
    }
  }
  slots_.clearRoutine(branch);
  if (!areAlike) ledger_->blame(step.name, SymbolicSlots::scalar(*slots_.of(step.inputs[0])).sources());
  return true;
}

void DryRun::runIf(const Step& step, Frames resumed) {
  const std::optional<int64_t> condition = resumed.empty() ? scalarIn(*slots_.of(step.inputs[0])) : 0;
  if (condition) {
    const Routine& branch = resumed.empty() ? step.subgraphs[*condition != 0 ? 0 : 1] : *resumed[0].routine;
    runRoutine(branch, resumed);
    return subgraphs_.leaveBranch(step, branch);
  }
  if (skipsData()) {
    ledger_->blame(step.name);
    return forgetOutputs(step);
  }
  std::vector<Summary> results;
  for (const Routine& branch : step.subgraphs) tryBranch(step, branch, results);
  for (size_t output = 0; output < step.outputs.size(); ++output)
    symbols_.restore(slots_[step.outputs[output].slot], results[output]);
}

void DryRun::describeOutput(int index, const Slot& slot) {
  Forecast::Output output{.hasRank = edges_.inputs().request->wants(index) && slot.hasShape &&
                                     slot.tensor.type != DataType::Undefined};
  Shape least;
  if (output.hasRank) {
    least = output.shape = slot.tensor.shape;
    output.openAxes = slot.openAxes;
  }
  for (int axis = 0; slot.symbolic != nullptr && axis < least.rank(); ++axis) {
    least[axis] = static_cast<int64_t>(slot.symbolic->dims[axis].least());
    if (least[axis] != output.shape[axis]) output.openAxes |= 1U << axis;
  }
  ledger_->findings.forecast.outputs.push_back(output);
  ledger_->findings.leastOutputs.push_back(least);
}

void DryRun::finish() {
  if (skipsData() || edges_.hasResults()) return edges_.finish();
  const std::vector<Operand>& results = program_.main.results;
  for (const int state : trustedStates_) {
    const Slot& next = *slots_.of(results[edges_.inputs().stream->heldInput(state)->output]);
    ledger_->findings.misplacedTrust |= next.state != state || !next.hasGrown;
  }
  // An output that some runs need not copy keeps the larger buffer that it views in those.
  std::vector<RunRegion::Buffer*> kept;
  for (int index = 0; index < std::ssize(results); ++index) {
    const Slot& slot = *slots_.of(results[index]);
    describeOutput(index, slot);
    if (slot.symbolic != nullptr && slot.buffer != nullptr && slot.symbolic->mayVary() &&
        !slot.symbolic->fillsBuffer)
      kept.push_back(slot.buffer);
  }
  for (RunRegion::Buffer* buffer : kept) ++buffer->references;
  const auto release = [&] {
    for (RunRegion::Buffer* buffer : kept) slots_.region().release(buffer);
  };
  try {
    edges_.finish();
  } catch (...) {
    release();
    throw;
  }
  release();
}

}  // namespace plateau
