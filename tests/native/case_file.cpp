#include "case_file.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "onnx/tensor_reader.h"
#include "runtime/load/loader.h"
#include "runtime/run/feeds.h"

namespace plateau::testing {
namespace {

constexpr int kInputField = 100;
constexpr int kExpectedField = 101;
constexpr int kToleranceField = 102;

void promise(bool isKept, const char* what) {
  if (isKept) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

class Bytes : public Files {
 public:
  explicit Bytes(std::span<const uint8_t> bytes) : bytes_(bytes) {}
  // The model stands in for its external files too.
  uint64_t size(int /*file*/) const override { return bytes_.size(); }
  void read(int /*file*/, uint64_t offset, std::span<std::byte> destination) const override {
    promise(offset + destination.size() <= bytes_.size(), "reads stay inside the file");
    std::ranges::copy(std::as_bytes(bytes_.subspan(offset, destination.size())), destination.data());
  }

 private:
  std::span<const uint8_t> bytes_;
};

std::map<std::string, const Tensor*> readTensors(const Files& files, int number, Model& owner) {
  std::map<std::string, const Tensor*> tensors;
  onnx::FileWindow window(files);
  onnx::TensorReader reader(window, owner);
  for (onnx::Fields field(window, window.whole()); field.next();) {
    if (field.number() != number) continue;
    const Value* value = reader.read(field.range());
    Constant& constant = *value->constant;
    onnx::checkWeight(files, owner, *value);
    if (constant.source) onnx::readWeight(files, *constant.source, value->type, allocateElements(constant));
    tensors[value->name] = &constant.tensor;
  }
  return tensors;
}

// The case's inputs, repeated or cut to whatever a mutated model declares.
class CaseFeeds : public Request {
 public:
  CaseFeeds(const Session& session, std::map<std::string, const Tensor*> given)
      : session_(session), given_(std::move(given)) {}

  Feed feed(int input) const override {
    const ValueInfo& info = session_.inputs()[input];
    const Tensor* given = find(input);
    Shape shape = given != nullptr && !info.hasRank ? given->shape : smallestShape(info);
    for (int axis = 0; given != nullptr && axis < std::min(info.dims.rank(), given->rank()); ++axis) {
      if (info.dims[axis] == ValueInfo::kOpen) shape[axis] = given->shape[axis];
    }
    return {Feed::Kind::Outside, info.type, shape};
  }
  void copyFeed(int input, std::byte* destination) const override {
    const Feed wanted = feed(input);
    const Tensor* given = find(input);
    const uint64_t bytes = byteSize(wanted.type, wanted.shape.count());
    const uint64_t period = given != nullptr ? given->bytes() : 0;
    for (uint64_t at = 0; at < bytes; ++at)
      destination[at] = period > 0 ? given->data[at % period] : std::byte{0};
  }

 private:
  const Tensor* find(int input) const {
    const auto entry = given_.find(session_.inputs()[input].name);
    return entry != given_.end() ? entry->second : nullptr;
  }

  const Session& session_;
  std::map<std::string, const Tensor*> given_;
};

// The suite's own tolerances apply in wasm. This catches what a sanitized build could get wrong alone.
bool isClose(const Tensor& actual, const Tensor& expected, double rtol) {
  if (actual.type != expected.type || actual.shape != expected.shape) return false;
  for (int64_t index = 0; index < actual.count(); ++index) {
    const double want = expected.realAt(index);
    const double got = actual.realAt(index);
    if (got != want && !(std::isnan(want) && std::isnan(got)) &&
        !(std::fabs(got - want) <= 1e-3 + rtol * std::fabs(want))) {
      return false;
    }
  }
  return true;
}

Outcome runOnce(Session& session, const Request& feeds, const std::map<std::string, const Tensor*>& expected,
                double rtol) {
  session.beginRun(feeds);
  session.continueRun({});
  Outcome outcome = Outcome::Ran;
  for (int output = 0; output < std::ssize(session.outputs()); ++output) {
    const Tensor& tensor = session.output(output);
    // Has the sanitizer check every byte that a caller would read.
    const std::vector<std::byte> copy(tensor.data, tensor.data + tensor.bytes());
    const auto entry = expected.find(session.outputs()[output].name);
    if (entry != expected.end() && !isClose(tensor, *entry->second, rtol)) outcome = Outcome::Wrong;
  }
  session.endRun();
  return outcome;
}

Outcome loadAndRun(const Files& files, Heap& heap) {
  CompileOptions options;
  options.maxLoopTrips = 1000;
  const std::unique_ptr<Session> session = Loader(heap, files).compile(options);
  session->beginLoad();
  session->continueLoad({});
  Model owner;
  for (uint32_t index = 0; index < session->strings().size(); ++index)
    owner.strings.intern(session->strings()[index]);
  const CaseFeeds feeds(*session, readTensors(files, kInputField, owner));
  const auto expected = readTensors(files, kExpectedField, owner);
  double rtol = 1e-3;
  for (const auto& [name, own] : readTensors(files, kToleranceField, owner)) {
    if (own->count() == 1) rtol = std::max(rtol, own->realAt(0));
  }
  if (runOnce(*session, feeds, expected, rtol) == Outcome::Wrong) return Outcome::Wrong;

  const Forecast forecast = session->forecast(feeds);
  const uint64_t needed = Allocation::footprint(forecast.runBytes) + Allocation::kAlignment;
  if (!forecast.unbounded.empty() || heap.largestFreeBytes() < needed) return Outcome::Ran;
  const Allocation filler(heap, heap.largestFreeBytes() - needed);
  try {
    return runOnce(*session, feeds, expected, rtol);
  } catch (const Error& error) {
    promise(error.code != ErrorCode::OutOfMemory, "an exact estimate is enough");
    throw;
  }
}

}  // namespace

Outcome runCase(std::span<const uint8_t> bytes, uint64_t heapBytes, std::string& message) {
  static std::vector<std::byte> memory;
  memory.resize(heapBytes);
  Heap heap(memory.data(), memory.size());
  const uint64_t usedBytes = heap.usedBytes();
  Outcome outcome = Outcome::Refused;
  try {
    outcome = loadAndRun(Bytes(bytes), heap);
  } catch (const Error& error) {
    message = error.message.text();
  }
  promise(heap.usedBytes() == usedBytes, "the heap is given back");
  return outcome;
}

}  // namespace plateau::testing
