#include "runtime/session.h"

#include <algorithm>

#include "kernels/movement/copy.h"
#include "memory/pool.h"
#include "runtime/estimate/room_check.h"
#include "runtime/load/weights.h"
#include "runtime/run/feeds.h"
#include "runtime/run/stream.h"

namespace plateau {

Session::Session(Heap& heap) : heap_(heap) {}

Session::~Session() = default;

uint64_t Session::heldBytes() const { return needs_.programBytes + weights_->storageBytes(); }

uint64_t Session::bytesToRecompile() const {
  return PoolScope::hasBetterPlace(heap_, this, needs_.compileBytes) ? needs_.compileBytes : 0;
}

uint64_t Session::heapBytesFor(uint64_t runningBytes, uint64_t streamBytes, uint64_t tableBytes) const {
  // For the chunks' headers, and a call's arguments.
  constexpr uint64_t kSlackBytes = uint64_t{16} * 1024;
  constexpr uint64_t kSmallestHeap = uint64_t{1024} * 1024;
  constexpr int64_t kPageBytes = int64_t{64} * 1024;
  // An update may read its weights from an ONNX file, whose graph is then in the heap.
  const uint64_t updating =
      weights_->updatable().empty() ? 0 : streamBytes + needs_.graphBytes + weights_->updateBytes();
  const uint64_t loaded =
      heldBytes() + tableBytes + std::max({runningBytes, weights_->loadBytes(), updating});
  const uint64_t bytes =
      heap_.baselineBytes() + std::max(needs_.graphBytes + needs_.compileBytes, loaded) + kSlackBytes;
  return roundUp(static_cast<int64_t>(std::max(bytes, kSmallestHeap)), kPageBytes);
}

void Session::beginLoad() { weights_->beginLoad(side_); }

bool Session::continueLoad(Deadline deadline, int endStep) {
  try {
    return weights_->continueLoad(deadline, endStep);
  } catch (Error& error) {
    if (error.code == ErrorCode::InvalidInput) error.code = ErrorCode::InvalidModel;
    if (error.code != ErrorCode::OutOfMemory) throw;
  }
  heap_.failToFit(weights_->loadBytes(), false);
}

void Session::forEachWeightRead(const std::function<void(const WeightRead&)>& visit) const {
  weights_->forEachRead(visit);
}

Progress Session::loadProgress() const { return weights_->loadProgress(); }

std::unique_ptr<Stream> Session::openStream(const StreamSpec& spec) {
  const PoolPreference besideProgram(heap_, this);
  return std::make_unique<Stream>(*this, spec);
}

void Session::beginRun(const Request& request, Stream* stream, StepObserver* observer) {
  heap_.tidy();
  runFreeze_.emplace(heap_);
  request_ = &request;
  stream_ = stream;
  try {
    live_->start({inputs_, &request, stream}, observer);
    if (!room_->admits(*dry_, *live_)) fail(ErrorCode::OutOfMemory, "the run cannot fit");
  } catch (Error& error) {
    if (error.code == ErrorCode::OutOfMemory) failForRoom(0);
    endRun();
    throw;
  }
}

bool Session::continueRun(Deadline deadline) {
  try {
    while (!live_->advance(deadline)) {
      if (!live_->wantsReview()) return false;
      if (!room_->letsGoOn(*dry_, *live_)) fail(ErrorCode::OutOfMemory, "the run cannot fit");
    }
    return true;
  } catch (Error& error) {
    if (error.code == ErrorCode::OutOfMemory) failForRoom(0);
    if (error.code == ErrorCode::InvalidInput) mentionDisagreement(error.message, inputs_, *request_);
    endRun();
    throw;
  }
}

// Ends the run, and says what it would have needed.
void Session::failForRoom(uint64_t extraBytes) {
  RoomCheck::Need need{};
  try {
    live_->trim();
    need = RoomCheck::needOf(*dry_, *live_);
  } catch (Error& error) {
    if (error.code == ErrorCode::InvalidInput) mentionDisagreement(error.message, inputs_, *request_);
    endRun();
    throw;
  }
  endRun();
  heap_.failToFit(need.bytes + extraBytes, need.isEnough);
}

Progress Session::runProgress() const { return live_->progress(); }

const Tensor& Session::output(int index) const { return live_->result(index).tensor; }

std::vector<Allocation> Session::holdOutputs(std::span<const int> indices) {
  live_->trim();
  try {
    std::vector<Allocation> allocations;
    allocations.reserve(indices.size());
    for (const int index : indices) {
      const Tensor& tensor = output(index);
      kernels::copy(tensor, Tensor::contiguous(tensor.type, tensor.shape,
                                               allocations.emplace_back(heap_, tensor.bytes()).data()));
    }
    return allocations;
  } catch (const Error&) {
    uint64_t bytes = Allocation::footprint(indices.size() * sizeof(Allocation));
    for (const int index : indices) bytes += Allocation::footprint(output(index).bytes());
    failForRoom(bytes);
  }
}

void Session::commitRun() {
  if (stream_ == nullptr) return;
  live_->forgetEdits();
  for (Stream::Held& held : stream_->held_) {
    if (held.output < 0) continue;
    const Tensor& next = output(held.output);
    held.tensor.shape = next.shape;
    if (next.data != held.tensor.data) kernels::copy(next, held.tensor);
  }
}

void Session::endRun() {
  if (stream_ != nullptr) live_->undoEdits();
  if (std::exchange(request_, nullptr) != nullptr) live_->end();
  stream_ = nullptr;
  runFreeze_.reset();
}

const std::vector<NamedWeight>& Session::updatableWeights() const { return weights_->updatable(); }

void Session::beginUpdate() {
  heap_.tidy();
  if (weights_->updateBytes() > heap_.largestFreeBytes()) heap_.failToFit(weights_->updateBytes(), true);
}

void Session::finishUpdate() { weights_->rederive(); }

}  // namespace plateau
