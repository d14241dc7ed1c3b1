// What a session would need, from dry runs.
#include <algorithm>

#include "memory/pool.h"
#include "runtime/estimate/bound_search.h"
#include "runtime/load/weights.h"
#include "runtime/run/stream.h"
#include "runtime/session.h"

namespace plateau {
namespace {

bool namesState(const Request& request, const Stream& stream) {
  return std::ranges::any_of(stream.held(), [&](const Stream::Held& held) {
    return held.output >= 0 && request.feed(held.input).kind != Feed::Kind::Absent;
  });
}

}  // namespace

Forecast Session::forecast(const Request& request) { return dry_->run({inputs_, &request}, {}).forecast; }

uint64_t Session::forEachSearch(const Workload& workload, const std::function<void(BoundSearch&)>& visit) {
  std::optional<Stream> stream;
  if (workload.stream != nullptr) stream.emplace(Stream::describe(*this, *workload.stream));
  const auto search = [&](const LargestCase& largest, Stream* stepped) {
    BoundSearch search(*dry_, *program_, inputs_, largest, stepped);
    visit(search);
  };
  const LargestCase declared;
  for (const LargestCase& largest : workload.cases.empty() ? std::span(&declared, 1) : workload.cases) {
    // State that is given as an input is what a plain run may get, and need not suit any step.
    const bool isPlain = !stream || namesState(*largest.inputs, *stream);
    if (isPlain) search(largest, nullptr);
    try {
      if (stream) search(largest, &*stream);
    } catch (const Error& error) {
      if (!isPlain || error.code == ErrorCode::OutOfMemory) throw;
    }
  }
  return stream ? stream->heldBytes() : 0;
}

void Session::check(const Workload& workload) {
  const PoolScope tables(heap_, {.mayOverflow = true});
  forEachSearch(workload, [](BoundSearch& search) { search.check(); });
}

MemoryEstimate Session::estimate(const Workload& workload) {
  PoolScope tables(heap_, {.mayOverflow = true});
  MemoryEstimate estimate;
  estimate.weightBytes = weights_->storageBytes() + weights_->knownBytes();
  uint64_t plainBytes = 0;
  uint64_t leastBytes = 0;
  estimate.streamBytes = forEachSearch(workload, [&](BoundSearch& search) {
    const BoundSearch::Result found = search.run();
    estimate.runBytes = std::max(estimate.runBytes, found.runBytes);
    estimate.boundsData |= found.boundsData;
    plainBytes = std::max(plainBytes, found.plainBytes);
    leastBytes = std::max(leastBytes, search.leastBytes(found));
    for (const std::string& name : found.unbounded) {
      if (!std::ranges::contains(estimate.unbounded, name)) estimate.unbounded.push_back(name);
    }
  });
  const uint64_t tableBytes = tables.close().reachedBytes;
  const auto heapFor = [&](uint64_t runBytes) {
    return heapBytesFor(estimate.streamBytes + runBytes, estimate.streamBytes, tableBytes);
  };
  estimate.heapBytes = heapFor(estimate.runBytes);
  estimate.minHeapBytes = heapFor(leastBytes);
  estimate.plainHeapBytes = heapFor(plainBytes);
  return estimate;
}

}  // namespace plateau
