#include "memory/heap.h"

#include "bind.h"

namespace plateau::bindings {
namespace {

void markBaseline() { wasmHeap().markBaseline(); }

void describeHeap() {
  const Heap& heap = wasmHeap();
  for (const uint64_t figure :
       {heap.usedBytes(), heap.peakBytes(), heap.largestFreeBytes(), heap.spanBytes(), heap.allocations()}) {
    host::putSize(figure);
  }
}

void resetPeak() { wasmHeap().resetPeak(); }

void createAllocation(double bytes) {
  Allocation allocation(wasmHeap(), static_cast<uint64_t>(bytes));
  host::putAddress(allocation.data());
  host::putAddress(allocation.detach());
}

void destroyAllocation(Address allocation) { wasmHeap().release(&at<std::byte>(allocation)); }

void failNthRequest(double n) { wasmHeap().failNthRequest(static_cast<uint64_t>(n)); }

}  // namespace

EMSCRIPTEN_BINDINGS(heap) {
  bind<markBaseline>("markBaseline");
  bind<describeHeap>("describeHeap");
  bind<resetPeak>("resetPeak");
  bind<createAllocation>("createAllocation");
  bind<destroyAllocation>("destroyAllocation");
  bind<failNthRequest>("failNthRequest");
}

}  // namespace plateau::bindings
