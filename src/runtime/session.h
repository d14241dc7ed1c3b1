#pragma once

#include <climits>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/string_table.h"
#include "graph/graph.h"
#include "memory/heap.h"
#include "runtime/request.h"

namespace plateau {

class BoundSearch;
class DryRun;
class LiveRun;
class RoomCheck;
class Stream;
class Weights;
struct Program;
struct StreamSpec;
struct WeightRead;

struct NamedWeight {
  std::string name;
  Tensor tensor;
};

// The inputs that a heap is sized for.
struct Workload {
  // None is the same as one that gives nothing.
  std::span<const LargestCase> cases;
  const StreamSpec* stream = nullptr;
};

// A compiled model. Any call may throw Error, and leaves the session as it was.
//
// The heap has one span, so at most one run or update is in progress among the sessions of a heap: the
// caller sees to that. Estimates and heap allocation work while one is paused.
// Destroying a session ends its run. Its streams must be destroyed first.
class Session {
 public:
  ~Session();

  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  // The types are those that a run gives, whatever the file declares.
  const std::vector<ValueInfo>& outputs() const { return outputs_; }
  const std::vector<std::pair<std::string, std::string>>& metadata() const { return metadata_; }
  const StringTable& strings() const { return strings_; }
  // What the session holds in the heap: its weights and its program.
  uint64_t heldBytes() const;

  Forecast forecast(const Request& request);
  MemoryEstimate estimate(const Workload& workload);
  // Fails as an estimate would if the largest inputs do not suit the model, at a fraction of its cost.
  void check(const Workload& workload);

  // A program that is compiled again with this as CompileOptions::expectedBytes fills a gap that another has
  // left. It is 0 where there is no such gap.
  uint64_t bytesToRecompile() const;

  // Takes all the room that loading the weights needs. If there is too little, the error's size is a lower
  // bound: an estimate says what the load and its runs need.
  void beginLoad();
  // True when the weights are in, after which the files are never read again. After a failure the
  // session is only fit to be destroyed. It stops before `endStep`, whose bytes may not have come yet.
  bool continueLoad(Deadline deadline, int endStep = INT_MAX);
  // Before the load: what each of its steps will read.
  void forEachWeightRead(const std::function<void(const WeightRead&)>& visit) const;
  Progress loadProgress() const;

  // A stream whose tables lie with the program.
  std::unique_ptr<Stream> openStream(const StreamSpec& spec);

  // Checks the feeds and brings them in. With a stream, its state and fixed feeds are the other inputs.
  // `request` must last until endRun. If this or continueRun fails, the run has ended and holds nothing.
  void beginRun(const Request& request, Stream* stream = nullptr, StepObserver* observer = nullptr);
  // True when the outputs are ready.
  bool continueRun(Deadline deadline);
  Progress runProgress() const;
  // A wanted output, until endRun or holdOutputs: contiguous unless it is state, and of no type if it is
  // an empty optional.
  const Tensor& output(int index) const;
  // Copies those outputs to allocations of their own, one for each index. All or nothing; on failure the run
  // has ended. The outputs may move, so ask for them again.
  std::vector<Allocation> holdOutputs(std::span<const int> indices);
  // Makes a finished run's state the stream's. Cannot fail. Read the outputs first: they may be views
  // of the old state. Does nothing for a run without a stream.
  void commitRun();
  // Frees all that the run made, wherever it stands. Harmless without a run.
  void endRun();

  // The originals, in the heap, in the model's own layout.
  const std::vector<NamedWeight>& updatableWeights() const;
  // An update is beginUpdate, which fails if there is no room; then writing to the originals; then
  // finishUpdate, which remakes all that is derived from them. Nothing may allocate in between.
  void beginUpdate();
  void finishUpdate();

 private:
  friend class Loader;
  friend class Stream;

  explicit Session(Heap& heap);
  // Calls `visit` with a search for each kind of run that the workload has. Returns its stream's bytes.
  uint64_t forEachSearch(const Workload& workload, const std::function<void(BoundSearch&)>& visit);
  // The heap for this session alone. `runningBytes` is for its state and its runs, and `tableBytes` for the
  // small allocations of an estimate.
  uint64_t heapBytesFor(uint64_t runningBytes, uint64_t streamBytes, uint64_t tableBytes) const;
  [[noreturn]] void failForRoom(uint64_t extraBytes);

  Heap& heap_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::vector<std::pair<std::string, std::string>> metadata_;
  StringTable strings_;
  std::unique_ptr<Weights> weights_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<LiveRun> live_;
  std::unique_ptr<DryRun> dry_;
  std::unique_ptr<RoomCheck> room_;
  const Request* request_ = nullptr;
  Stream* stream_ = nullptr;
  std::optional<Heap::Freeze> runFreeze_;
  // The side of the heap that has the program. Its weights and state lie beside it.
  End side_ = End::Low;
  // As the Loader measured them. They are the same in every heap.
  struct {
    uint64_t graphBytes = 0;
    // The most that the program's pool needs while the graph exists, and what it keeps.
    uint64_t compileBytes = 0;
    uint64_t programBytes = 0;
  } needs_;
};

}  // namespace plateau
