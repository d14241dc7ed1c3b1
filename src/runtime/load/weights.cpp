#include "runtime/load/weights.h"

#include <algorithm>

#include "graph/node_order.h"
#include "memory/poison.h"
#include "runtime/estimate/dry_run.h"

namespace plateau {
namespace {

// While this exists the heap's span is `own`, and any other is set aside.
class OwnSpan {
 public:
  OwnSpan(Heap& heap, Chunk*& own) : heap_(heap), own_(own), other_(heap.exchangeSpan(own)) {}
  OwnSpan(const OwnSpan&) = delete;
  OwnSpan& operator=(const OwnSpan&) = delete;
  ~OwnSpan() { own_ = heap_.exchangeSpan(other_); }

 private:
  Heap& heap_;
  Chunk*& own_;
  Chunk* other_;
};

bool isRaw(const Value& constant) { return constant.constant->source && constant.constant->source->isRaw; }

// Whether a derivation needs that input's elements in the heap.
bool needsInHeap(const Node& node, size_t index) {
  const Value* input = node.inputs[index];
  return input != nullptr && input->known() == nullptr &&
         !node.instance->traits.readsShapeOnly.contains(index);
}

}  // namespace

Weights::Weights(Heap& heap, const Files& files) : heap_(heap), files_(files) {}

Weights::~Weights() {
  // A load that did not finish still has its span.
  const OwnSpan span(heap_, span_);
  load_.run.reset();
  update_.run.reset();
  heap_.releaseSpan();
  if (storage_.data() != nullptr) unpoison(storage_.data(), storageBytes_);
}

Weights::Entry& Weights::entryFor(const Value& constant) {
  if (constant.id >= std::ssize(entriesById_)) entriesById_.resize(constant.id + 1);
  Entry*& entry = entriesById_[constant.id];
  if (entry != nullptr) return *entry;
  entry = &entries_.emplace_back();
  entry->slot.tensor = constant.constant->tensor;
  entry->slot.hasElements = constant.known() != nullptr;
  if (entry->slot.hasElements) {
    entry->known = constant.constant->bytes;
    entry->slot.tensor.data = entry->known.data();
    knownBytes_ += entry->known.size();
  } else if (isRaw(constant)) {
    entry->range = constant.constant->source->range;
    entry->slot.unread = &entry->range;
  }
  return *entry;
}

Slot* Weights::slotFor(const Value& constant, bool needsElements) {
  Entry& entry = entryFor(constant);
  // While the derivations' own programs are built, a constant gets no place: they make what they read.
  if (needsElements && !isPlanning_ && !entry.slot.hasElements && !entry.offset) {
    entry.offset = storageBytes_;
    entry.slot.unread = nullptr;
    storageBytes_ += RunRegion::rounded(entry.slot.tensor.bytes() + kRedZoneBytes);
    residents_.push_back(const_cast<Value*>(&constant));
  }
  return &entry.slot;
}

bool Weights::isResident(const Value& constant) const {
  return constant.id < std::ssize(entriesById_) && entriesById_[constant.id] != nullptr &&
         entriesById_[constant.id]->offset;
}

Slot* Weights::homeOf(const Value& constant) {
  return isResident(constant) ? &entryFor(constant).slot : nullptr;
}

Node* Weights::producerOf(Model& model, Value& constant) {
  if (constant.producer == nullptr) constant.producer = addReadWeight(model, files_, constant);
  return constant.producer;
}

// A weight that stays in the heap is taken from there, so that it is fetched only once.
bool Weights::readsFromFile(const Node& node, size_t index) const {
  return needsInHeap(node, index) && node.instance->traits.streams.contains(index) &&
         isRaw(*node.inputs[index]) && !isResident(*node.inputs[index]);
}

std::vector<Node*> Weights::splitLargeReads(Model& model, const std::vector<Node*>& nodes) const {
  std::vector<Node*> split;
  for (Node* node : nodes) {
    if (node->outputs.size() == 1 && !node->inputs.empty() && readsFromFile(*node, 0) &&
        isResident(*node->outputs[0])) {
      appendInParts(model, *node, split);
    } else {
      split.push_back(node);
    }
  }
  return split;
}

// Depth first, so that each weight is finished, and its steps freed, before the next is begun.
std::vector<Node*> Weights::derivationsOfResidents(Model& model, bool changing) {
  const auto belongs = [&](const Value& constant) {
    const bool isDerived = constant.producer != nullptr && !constant.producer->inputs.empty();
    return (constant.constant->changes && isDerived) == changing;
  };
  std::vector<Node*> roots;
  for (Value* resident : residents_) {
    if (belongs(*resident)) roots.push_back(producerOf(model, *resident));
  }
  return dependencyOrder(roots, [&](const Node& node, std::vector<Node*>& dependencies) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!needsInHeap(node, index)) continue;
      Value& input = *node.inputs[index];
      if (!belongs(input)) {
        // An update cannot read the model's file, so the fixed constants that it needs stay in the heap.
        slotFor(input, true);
      } else if (!readsFromFile(node, index)) {
        dependencies.push_back(producerOf(model, input));
      }
    }
  });
}

// Returns the span that the phase needs.
uint64_t Weights::buildPhase(Model& model, std::vector<Node*> nodes, Phase& phase) {
  Graph graph;
  graph.nodes = std::move(nodes);
  phase.program = buildProgram(model, graph, *this);
  const uint64_t bytes =
      DryRun(*phase.program).run({{}, &kNoFeeds}, {.data = Premises::Data::Skip}).forecast.runBytes;
  phase.run = std::make_unique<LiveRun>(*phase.program, heap_, &files_);
  return bytes;
}

void Weights::plan(Model& model, const std::vector<Value*>& updatable) {
  for (const Value* weight : updatable) {
    updatable_.push_back({weight->name, slotFor(*weight, true)->tensor});
    updatableEntries_.push_back(&entryFor(*weight));
  }
  std::vector<Node*> changing = derivationsOfResidents(model, true);
  std::vector<Node*> fixed = splitLargeReads(model, derivationsOfResidents(model, false));
  isPlanning_ = true;
  loadSteps_ = static_cast<int>(fixed.size());
  updateBytes_ = buildPhase(model, std::move(changing), update_);
  loadBytes_ = std::max({updateBytes_, buildPhase(model, std::move(fixed), load_), RunRegion::kLeastSpan});
  entriesById_ = std::vector<Entry*>();
  residents_ = std::vector<Value*>();
}

void Weights::pointIntoStorage() {
  poison(storage_.data(), storageBytes_);
  for (Entry& entry : entries_) {
    if (!entry.offset) continue;
    entry.slot.tensor.data = storage_.data() + *entry.offset;
    unpoison(entry.slot.tensor.data, entry.slot.tensor.bytes());
  }
  for (size_t index = 0; index < updatable_.size(); ++index)
    updatable_[index].tensor = updatableEntries_[index]->slot.tensor;
}

void Weights::beginLoad(End side) {
  storage_ =
      MovableAllocation(heap_, storageBytes_, side, [this](MovableAllocation::Move) { pointIntoStorage(); });
  pointIntoStorage();
  heap_.closeGaps();
  freeze_.emplace(heap_);
  const OwnSpan span(heap_, span_);
  if (!heap_.growSpan(loadBytes_)) heap_.failToFit(loadBytes_, false);
  load_.run->start({{}, &kNoFeeds});
}

bool Weights::continueLoad(Deadline deadline, int endStep) {
  const OwnSpan span(heap_, span_);
  if (load_.run != nullptr) {
    constexpr Deadline kOneStep{[] { return 0.0; }, 0};
    while (true) {
      if (load_.run->progress().done >= endStep) return false;
      if (load_.run->advance(kOneStep)) break;
      if (deadline.hasPassed()) return false;
    }
    load_.run.reset();
    load_.program.reset();
    for (Entry& entry : entries_) entry.slot.unread = nullptr;
    update_.run->start({{}, &kNoFeeds});
  }
  if (!update_.run->advance(deadline)) return false;
  update_.run->end();
  heap_.releaseSpan();
  freeze_.reset();
  return true;
}

void Weights::forEachRead(const std::function<void(const WeightRead&)>& visit) const {
  forEachWeightRead(load_.program->main, visit);
}

Progress Weights::loadProgress() const {
  const int total = loadSteps_ + static_cast<int>(update_.program->main.steps.size());
  return {load_.run != nullptr ? load_.run->progress().done : loadSteps_ + update_.run->progress().done,
          total};
}

void Weights::rederive() {
  try {
    update_.run->start({{}, &kNoFeeds});
    update_.run->advance({});
  } catch (...) {
    update_.run->end();
    throw;
  }
  update_.run->end();
}

}  // namespace plateau
