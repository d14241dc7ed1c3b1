#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/files.h"
#include "graph/model.h"
#include "memory/heap.h"
#include "runtime/session.h"

namespace plateau {

class Rewriter;

struct CompileOptions {
  // Every float weight that decides no shape or branch.
  bool allUpdatable = false;
  std::vector<std::string> updatable;
  // Outputs that keep only their last position.
  std::vector<std::string> lastPosition;
  int64_t maxLoopTrips = limits::kDefaultLoopTrips;
  bool quantizeActivations = false;
  // Tests turn the optional passes off to compare results.
  bool optimize = true;
  // From Session::bytesToRecompile, or 0.
  uint64_t expectedBytes = 0;
};

// The first phase of a load: the structure, and where each weight lies. Any call may throw Error.
class Loader {
 public:
  // Reads file 0. `files` must outlive the Loader and, until its weights are loaded, the session.
  Loader(Heap& heap, const Files& files);

  // The caller makes these readable as files 1, 2, ... before it compiles or reads a weight.
  const std::vector<std::string>& externalLocations() const { return model_->externalLocations; }
  // Where those weights of the external data lie that `compile` reads.
  void forEachSmallExternal(const std::function<void(const FileRange&)>& visit) const;
  // Every operator that the model uses and the runtime lacks, sorted. Compile fails if there is one.
  std::vector<std::string> missingOperators() const;

  // A session that can estimate, and that runs once its weights are loaded. Frees the graph, so nothing
  // else may be called afterwards, even if it fails.
  std::unique_ptr<Session> compile(const CompileOptions& options);

  // For a model that is read as a checkpoint: its float initializers and Constant nodes, named as in
  // Session::updatableWeights, without data. Fails if any lies outside its file.
  std::vector<NamedWeight> checkpointWeights() const;
  // Writes the elements of checkpointWeights()[index]. Does not fail once that call has succeeded.
  void readCheckpointWeight(int index, std::byte* destination) const;

 private:
  std::vector<Value*> chooseUpdatable(Model& model, const CompileOptions& options) const;
  void bringInSmallWeights(Model& model, Rewriter& rewriter) const;
  std::unique_ptr<Session> makeSession(const CompileOptions& options);

  Heap& heap_;
  const Files& files_;
  End programEnd_;
  uint64_t graphBytes_ = 0;
  std::unique_ptr<Model> model_;
  std::vector<Value*> floatWeights_;
};

}  // namespace plateau
