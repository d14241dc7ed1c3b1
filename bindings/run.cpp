// Estimates, loading weights, runs and streams.
#include <vector>

#include "bind.h"
#include "runtime/run/stream.h"
#include "runtime/session.h"

namespace plateau::bindings {
namespace {

// The slots of web/engine/host.ts. A workload's cases come last.
const host::SlotRequest kRunning(0);
const host::SlotRequest kValues(1);
const host::SlotRequest kCapacities(2);
constexpr int kFirstCase = 3;

class Profiler final : public StepObserver {
 public:
  void beforeStep() override { start_ = host::now(); }
  void afterStep(const std::string& name, const std::string& op, uint64_t bytes) override {
    host::putNumber(host::now() - start_);
    host::putText(name);
    host::putText(op);
    host::putSize(bytes);
  }

 private:
  double start_ = 0;
};

Profiler profiler;

StreamSpec takeStreamSpec() {
  StreamSpec spec{.values = &kValues, .capacities = &kCapacities};
  spec.state.resize(host::takeInt());
  for (StreamSpec::State& state : spec.state) state = {host::takeInt(), host::takeInt()};
  return spec;
}

template <typename Use>
void withWorkload(Use use) {
  const int count = host::takeInt();
  std::vector<host::SlotRequest> requests;
  std::vector<const Request*> cases;
  requests.reserve(count);
  cases.reserve(count);
  for (int index = 0; index < count; ++index) cases.push_back(&requests.emplace_back(kFirstCase + index));
  const bool hasStream = host::takeInt() != 0;
  const StreamSpec spec = hasStream ? takeStreamSpec() : StreamSpec{};
  use(Workload{cases, hasStream ? &spec : nullptr});
}

void putProgress(Progress progress) {
  host::putNumber(progress.done);
  host::putNumber(progress.total);
}

void estimate(Address session) {
  withWorkload([&](const Workload& workload) {
    const MemoryEstimate result = at<Session>(session).estimate(workload);
    for (const uint64_t bytes : {result.heapBytes, result.weightBytes, result.runBytes, result.streamBytes}) {
      host::putSize(bytes);
    }
    host::putList(result.unbounded, host::putText);
  });
}

void forecast(Address session) {
  host::putList(at<Session>(session).forecast(kValues).outputs, [](const Forecast::Output& output) {
    host::putSize(output.hasRank ? 1 : 0);
    host::putSize(output.openAxes);
    host::putShape(output.shape);
  });
}

void beginLoad(Address session) {
  withWorkload([&](const Workload& workload) { at<Session>(session).beginLoad(workload); });
}

bool continueLoad(Address session, double until) {
  return at<Session>(session).continueLoad({host::now, until});
}

void describeLoadProgress(Address session) { putProgress(at<Session>(session).loadProgress()); }

void beginRun(Address session, Address stream, int profiled) {
  at<Session>(session).beginRun(kRunning, stream != 0 ? &at<Stream>(stream) : nullptr,
                                profiled != 0 ? &profiler : nullptr);
}

bool continueRun(Address session, double until) {
  return at<Session>(session).continueRun({host::now, until});
}

void describeRunProgress(Address session) { putProgress(at<Session>(session).runProgress()); }

void describeOutputs(Address address) {
  const auto& session = at<Session>(address);
  for (int index = 0; index < std::ssize(session.outputs()); ++index) {
    if (kRunning.wants(index)) host::putTensor(session.output(index));
  }
}

// One crossing for a run that does not pause.
void run(Address session, Address stream, int profiled) {
  beginRun(session, stream, profiled);
  at<Session>(session).continueRun({});
  if (profiled == 0) describeOutputs(session);
}

void holdOutputs(Address session) {
  std::vector<int> indices(host::takeInt());
  for (int& index : indices) index = host::takeInt();
  for (Allocation& allocation : at<Session>(session).holdOutputs(indices)) {
    host::putAddress(allocation.data());
    host::putAddress(allocation.detach());
  }
}

void commitRun(Address session) { at<Session>(session).commitRun(); }

void endRun(Address session) { at<Session>(session).endRun(); }

Address createStream(Address session) {
  return addressOf(new Stream(at<Session>(session), takeStreamSpec()));
}

void destroyStream(Address stream) { delete &at<Stream>(stream); }

double streamBytes(Address stream) { return static_cast<double>(at<Stream>(stream).heldBytes()); }

void resetStream(Address stream) { at<Stream>(stream).reset(kValues); }

void describeState(Address stream, int index) { host::putTensor(at<Stream>(stream).held()[index].tensor); }

}  // namespace

EMSCRIPTEN_BINDINGS(runs) {
  bind<estimate>("estimate");
  bind<forecast>("forecast");
  bind<beginLoad>("beginLoad");
  bind<continueLoad>("continueLoad");
  bind<describeLoadProgress>("describeLoadProgress");
  bind<beginRun>("beginRun");
  bind<continueRun>("continueRun");
  bind<describeRunProgress>("describeRunProgress");
  bind<describeOutputs>("describeOutputs");
  bind<run>("run");
  bind<holdOutputs>("holdOutputs");
  bind<commitRun>("commitRun");
  bind<endRun>("endRun");
  bind<createStream>("createStream");
  bind<destroyStream>("destroyStream");
  bind<streamBytes>("streamBytes");
  bind<resetStream>("resetStream");
  bind<describeState>("describeState");
}

}  // namespace plateau::bindings
