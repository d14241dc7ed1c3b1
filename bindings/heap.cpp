#include "memory/heap.h"

#include "bind.h"

namespace plateau::bindings {
namespace {

void markBaseline() { wasmHeap().markBaseline(); }

auto describeHeap() {
  struct Figures {
    uint64_t usedBytes, peakBytes, largestFreeBytes, runBytes, allocations;
  };
  const Heap& heap = wasmHeap();
  return Figures{heap.usedBytes(), heap.peakBytes(), heap.largestFreeBytes(), heap.spanBytes(),
                 heap.allocations()};
}

void resetPeak() { wasmHeap().resetPeak(); }

HeapPlace createAllocation(uint64_t bytes) {
  Allocation allocation(wasmHeap(), bytes);
  return {allocation.data(), allocation.detach()};
}

void destroyAllocation(std::byte* allocation) { wasmHeap().release(allocation); }

bool makeRoomForProgram() { return wasmHeap().makeRoomForProgram(); }

void failToAdd(uint64_t heapBytes, int exact) { wasmHeap().failToAdd(heapBytes, exact != 0); }

void failNthRequest(uint64_t n) { wasmHeap().failNthRequest(n); }

}  // namespace

EMSCRIPTEN_BINDINGS(heap) {
  bind<calls::MarkBaseline, markBaseline>();
  bind<calls::DescribeHeap, describeHeap>();
  bind<calls::ResetPeak, resetPeak>();
  bind<calls::CreateAllocation, createAllocation>();
  bind<calls::DestroyAllocation, destroyAllocation>();
  bind<calls::MakeRoomForProgram, makeRoomForProgram>();
  bind<calls::FailToAdd, failToAdd>();
  bind<calls::FailNthRequest, failNthRequest>();
}

}  // namespace plateau::bindings
