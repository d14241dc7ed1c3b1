// What a session would need, from dry runs.
#include <algorithm>

#include "memory/pool.h"
#include "runtime/estimate/dry_run.h"
#include "runtime/load/weights.h"
#include "runtime/run/stream.h"
#include "runtime/session.h"

namespace plateau {
namespace {

// For the rare smaller input that needs a copy where the largest gets a view.
constexpr uint64_t kSlackBytes = uint64_t{128} * 1024;
constexpr uint64_t kRunBytesPerSlackByte = 32;

void include(MemoryEstimate& estimate, const Forecast& forecast) {
  estimate.runBytes = std::max(estimate.runBytes, forecast.runBytes);
  for (const std::string& name : forecast.unbounded) {
    if (!std::ranges::contains(estimate.unbounded, name)) estimate.unbounded.push_back(name);
  }
}

bool namesState(const Request& request, const Stream& stream) {
  return std::ranges::any_of(stream.held(), [&](const Stream::Held& held) {
    return held.output >= 0 && request.feed(held.input).kind != Feed::Kind::Absent;
  });
}

}  // namespace

Forecast Session::forecast(const Request& request) {
  Forecast forecast;
  dry_->run({inputs_, &request}, &forecast);
  return forecast;
}

// A step needs most when it fills the state. How much it adds is not known in advance, and inputs such
// as a mask fit only one length, so this counts every likely length that the model accepts.
void Session::addStreamSteps(const Request& largest, Stream& stream, MemoryEstimate& estimate) {
  std::optional<Error> firstError;
  bool anyFits = false;
  const auto tryState = [&](const auto& shapeOf) {
    for (Stream::Held& held : stream.held_) {
      if (held.output >= 0) held.tensor.shape = shapeOf(held);
    }
    Forecast forecast;
    try {
      dry_->run({inputs_, &largest, &stream}, &forecast);
    } catch (const Error& error) {
      if (error.code == ErrorCode::OutOfMemory) throw;
      if (!firstError) firstError = error;
      return Forecast{};
    }
    anyFits = true;
    include(estimate, forecast);
    return forecast;
  };
  // Short of capacity, on each axis that grows, by what `room` says.
  const auto almostFull = [](const Stream::Held& held, const auto& room) {
    Shape shape = held.capacity;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t first = held.initial.shape[axis];
      if (first < shape[axis]) shape[axis] = std::max(first, shape[axis] - room(axis));
    }
    return shape;
  };

  const Forecast first = tryState([](const Stream::Held& held) { return held.initial.shape; });
  tryState([&](const Stream::Held& held) { return almostFull(held, [](int) { return 1; }); });
  if (!first.outputs.empty()) {
    tryState([&](const Stream::Held& held) {
      const Shape& next = first.outputs[held.output].shape;
      return almostFull(held, [&](int axis) {
        return axis < next.rank() ? std::max<int64_t>(next[axis] - held.initial.shape[axis], 0) : 0;
      });
    });
  }
  if (namesState(largest, stream)) {
    tryState([&](const Stream::Held& held) {
      const Feed feed = largest.feed(held.input);
      return feed.kind != Feed::Kind::Absent && feed.shape.rank() == held.capacity.rank()
                 ? feed.shape
                 : held.initial.shape;
    });
    // Given as inputs, they are also what a plain run may get.
    include(estimate, forecast(largest));
  } else if (!anyFits) {
    throw Error(*firstError);
  }
}

MemoryEstimate Session::estimate(const Workload& workload) {
  PoolScope tables(heap_, {.mayOverflow = true});
  MemoryEstimate estimate;
  estimate.weightBytes = weights_->storageBytes() + weights_->knownBytes();
  std::optional<Stream> stream;
  if (workload.stream != nullptr) {
    stream.emplace(Stream::describe(*this, *workload.stream));
    estimate.streamBytes = stream->heldBytes();
  }
  const Request* const defaults[] = {&kNoFeeds};
  for (const Request* largest : workload.cases.empty() ? defaults : workload.cases) {
    if (stream) {
      addStreamSteps(*largest, *stream, estimate);
    } else {
      include(estimate, forecast(*largest));
    }
  }
  const uint64_t runningBytes =
      estimate.streamBytes + estimate.runBytes + estimate.runBytes / kRunBytesPerSlackByte + kSlackBytes;
  estimate.heapBytes = heapBytesFor(runningBytes, estimate.streamBytes, tables.close().reachedBytes);
  return estimate;
}

}  // namespace plateau
