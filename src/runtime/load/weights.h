#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/load/file_steps.h"
#include "runtime/load/program_builder.h"
#include "runtime/run/live_run.h"
#include "runtime/session.h"

namespace plateau {

// A session's constants. Small ones are known from the start. The others lie in one allocation, which two
// programs fill: the first reads the files and derives what never changes, and the second, which
// every update runs again, derives the rest.
class Weights : public ConstantSlots {
 public:
  Weights(Heap& heap, const Files& files);
  ~Weights() override;

  Slot* slotFor(const Value& constant, bool needsElements) override;
  Slot* homeOf(const Value& constant) override;
  // After the main program has asked for its constants. `updatable` are the originals to keep.
  void plan(Model& model, const std::vector<Value*>& updatable);

  uint64_t storageBytes() const { return storageBytes_; }
  uint64_t knownBytes() const { return knownBytes_; }
  // The span that loading needs, updates included.
  uint64_t loadBytes() const { return loadBytes_; }
  uint64_t updateBytes() const { return updateBytes_; }

  // Takes the allocation, towards that side of the heap, and a span of the load's own.
  void beginLoad(End side);
  bool continueLoad(Deadline deadline, int endStep);
  void forEachRead(const std::function<void(const WeightRead&)>& visit) const;
  Progress loadProgress() const;

  const std::vector<NamedWeight>& updatable() const { return updatable_; }
  void rederive();

 private:
  struct Entry {
    Slot slot;
    std::vector<std::byte> known;
    FileRange range;
    // Its place in the allocation, if it stays in the heap.
    std::optional<uint64_t> offset;
  };
  struct Phase {
    std::unique_ptr<Program> program;
    std::unique_ptr<LiveRun> run;
  };

  void pointIntoStorage();
  Entry& entryFor(const Value& constant);
  bool isResident(const Value& constant) const;
  std::vector<Node*> derivationsOfResidents(Model& model, bool changing);
  bool readsFromFile(const Node& node, size_t index) const;
  std::vector<Node*> splitLargeReads(Model& model, const std::vector<Node*>& nodes) const;
  Node* producerOf(Model& model, Value& constant);
  uint64_t buildPhase(Model& model, std::vector<Node*> nodes, Phase& phase);

  Heap& heap_;
  const Files& files_;
  std::deque<Entry> entries_;
  MovableAllocation storage_;
  // While the weights load. The span is set aside between calls, so that other sessions can run.
  std::optional<Heap::Freeze> freeze_;
  Chunk* span_ = nullptr;
  uint64_t storageBytes_ = 0;
  uint64_t knownBytes_ = 0;
  uint64_t loadBytes_ = 0;
  uint64_t updateBytes_ = 0;
  Phase load_;
  Phase update_;
  int loadSteps_ = 0;
  std::vector<NamedWeight> updatable_;
  std::vector<const Entry*> updatableEntries_;

  // Only until plan returns.
  std::vector<Entry*> entriesById_;
  std::vector<Value*> residents_;
  bool isPlanning_ = false;
};

}  // namespace plateau
