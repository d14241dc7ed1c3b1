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

void createBlock(double bytes) {
  HeapBlock block(wasmHeap(), static_cast<uint64_t>(bytes));
  host::putAddress(block.data());
  host::putAddress(block.detach());
}

void destroyBlock(Address block) { wasmHeap().release(&at<std::byte>(block)); }

void failNthRequest(double n) { wasmHeap().failNthRequest(static_cast<uint64_t>(n)); }

}  // namespace

EMSCRIPTEN_BINDINGS(heap) {
  bind<markBaseline>("markBaseline");
  bind<describeHeap>("describeHeap");
  bind<createBlock>("createBlock");
  bind<destroyBlock>("destroyBlock");
  bind<failNthRequest>("failNthRequest");
}

}  // namespace plateau::bindings
