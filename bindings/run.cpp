// Estimates, loading weights, runs and streams.
#include <vector>

#include "bind.h"
#include "runtime/load/file_steps.h"
#include "runtime/run/stream.h"
#include "runtime/session.h"

namespace plateau::bindings {
namespace {

const host::HeldRequest kRunning(host::HeldRequest::kRunning);

class Profiler final : public StepObserver {
 public:
  double now() const override { return host::now(); }
  void afterStep(const std::string& name, const std::string& op, double milliseconds,
                 uint64_t bytes) override {
    struct Step {
      std::string_view name, op;
      double milliseconds;
      uint64_t bytes;
    };
    give(Step{name, op, milliseconds, bytes});
  }

  wire::Give<wire::ProfiledStep> give;
};

// The result points into `taken`.
StreamSpec toStreamSpec(const protocol::StreamSpec& taken) {
  StreamSpec spec{.values = &taken.values, .capacities = &taken.capacities};
  spec.cache = wire::CacheType::from<DataType>(taken.cache);
  spec.state.reserve(taken.state.size());
  for (const auto [input, output] : taken.state)
    spec.state.push_back({static_cast<int>(input), static_cast<int>(output)});
  return spec;
}

template <typename Use>
auto withWorkload(const protocol::Workload& taken, Use use) {
  std::vector<LargestCase> cases;
  for (const protocol::LargestCase& largest : taken.cases) {
    cases.push_back({&largest.inputs});
    for (const auto& [output, dims] : largest.outputs)
      cases.back().outputs.push_back({static_cast<int>(output), dims});
  }
  const StreamSpec spec = taken.stream ? toStreamSpec(*taken.stream) : StreamSpec{};
  return use(Workload{cases, taken.stream ? &spec : nullptr});
}

MemoryEstimate estimate(Session& session, const protocol::Workload& taken) {
  return withWorkload(taken, [&](const Workload& workload) { return session.estimate(workload); });
}

void checkWorkload(Session& session, const protocol::Workload& taken) {
  withWorkload(taken, [&](const Workload& workload) { session.check(workload); });
}

auto forecast(Session& session, const Request& request) { return session.forecast(request).outputs; }

void beginLoad(Session& session) { session.beginLoad(); }

void describeReads(const Session& session, wire::Give<wire::WeightRead> give) {
  session.forEachWeightRead(give);
}

bool continueLoad(Session& session, double until, int endStep) {
  return session.continueLoad({host::now, until}, endStep);
}

Progress describeLoadProgress(const Session& session) { return session.loadProgress(); }

void beginRun(Session& session, Stream* stream) { session.beginRun(kRunning, stream); }

bool continueRun(Session& session, double until) { return session.continueRun({host::now, until}); }

Progress describeRunProgress(const Session& session) { return session.runProgress(); }

void describeOutputs(const Session& session, wire::Give<wire::Tensor> give) {
  for (int index = 0; index < std::ssize(session.outputs()); ++index) {
    if (kRunning.wants(index)) give(session.output(index));
  }
}

// A run that does not pause, in one call, since each call from JavaScript has a cost.
void run(Session& session, Stream* stream, wire::Give<wire::Tensor> give) {
  session.beginRun(kRunning, stream);
  session.continueRun({});
  describeOutputs(session, give);
}

void profile(Session& session, wire::Give<wire::ProfiledStep> give) {
  // The session points to it until endRun.
  static Profiler profiler;
  profiler.give = give;
  session.beginRun(kRunning, nullptr, &profiler);
  session.continueRun({});
}

void holdOutputs(Session& session, const std::vector<int64_t>& taken, wire::Give<wire::HeapPlace> give) {
  const std::vector<int> indices(taken.begin(), taken.end());
  for (Allocation& allocation : session.holdOutputs(indices))
    give(HeapPlace{allocation.data(), allocation.detach()});
}

void commitRun(Session& session) { session.commitRun(); }

void endRun(Session& session) { session.endRun(); }

Stream* createStream(Session& session, const protocol::StreamSpec& taken) {
  return session.openStream(toStreamSpec(taken)).release();
}

void destroyStream(Stream* stream) { delete stream; }

uint64_t streamBytes(const Stream& stream) { return stream.heldBytes(); }

void resetStream(Stream& stream, const Request& values) { stream.reset(values); }

uint64_t streamLength(const Stream& stream) { return stream.length(); }

void rewindStream(Stream& stream, uint64_t length) { stream.rewind(static_cast<int64_t>(length)); }

void beginSnapshot(Stream& stream) { stream.beginSnapshot(); }

void endSnapshot(Stream& stream) { stream.endSnapshot(); }

// An encoded state has no address to read it at. decodeState gives its elements.
Tensor describeState(const Stream& stream, int index) {
  const Tensor& state = stream.held()[index].tensor;
  return isEncoded(state.type) ? Tensor::contiguous(decodedType(state.type), state.shape) : state;
}

Tensor decodeState(const Stream& stream, int index, int first) { return stream.decodePart(index, first); }

}  // namespace

EMSCRIPTEN_BINDINGS(runs) {
  setTextHandler(host::applyText);
  bind<calls::Estimate, estimate>();
  bind<calls::CheckWorkload, checkWorkload>();
  bind<calls::Forecast, forecast>();
  bind<calls::BeginLoad, beginLoad>();
  bind<calls::DescribeReads, describeReads>();
  bind<calls::ContinueLoad, continueLoad>();
  bind<calls::DescribeLoadProgress, describeLoadProgress>();
  bind<calls::BeginRun, beginRun>();
  bind<calls::ContinueRun, continueRun>();
  bind<calls::DescribeRunProgress, describeRunProgress>();
  bind<calls::DescribeOutputs, describeOutputs>();
  bind<calls::Run, run>();
  bind<calls::Profile, profile>();
  bind<calls::HoldOutputs, holdOutputs>();
  bind<calls::CommitRun, commitRun>();
  bind<calls::EndRun, endRun>();
  bind<calls::CreateStream, createStream>();
  bind<calls::DestroyStream, destroyStream>();
  bind<calls::StreamBytes, streamBytes>();
  bind<calls::ResetStream, resetStream>();
  bind<calls::StreamLength, streamLength>();
  bind<calls::RewindStream, rewindStream>();
  bind<calls::BeginSnapshot, beginSnapshot>();
  bind<calls::EndSnapshot, endSnapshot>();
  bind<calls::DescribeState, describeState>();
  bind<calls::DecodeState, decodeState>();
}

}  // namespace plateau::bindings
