// Lets web/binary/threads.ts lend workers to the kernels' pool. These are plain exports, since workers
// have no Embind.
#include <emscripten/emscripten.h>

#include "kernels/threads/thread_pool_workers.h"
#include "memory/heap.h"

// Sets this instance's stack pointer.
extern "C" void _emscripten_stack_restore(uintptr_t pointer);

namespace {

// Nothing catches a worker's overflow, so its stack is as large as the main one, where an overflow traps.
constexpr uintptr_t kStackBytes = 128 * 1024;  // STACK_SIZE in cmake/wasm.cmake
uintptr_t stacks = 0;

}  // namespace

extern "C" {

// Returns 0, or the size of a heap that has room for the workers' stacks.
EMSCRIPTEN_KEEPALIVE double plateau_create_pool(int threads) {
  plateau::Heap& heap = plateau::wasmHeap();
  const uint64_t bytes = uint64_t{kStackBytes} * (threads - 1);
  stacks = reinterpret_cast<uintptr_t>(heap.allocate(bytes));
  if (stacks == 0) return static_cast<double>(heap.sizeToFit(bytes));
  heap.markBaseline();
  plateau::kernels::setThreadCount(threads);
  return 0;
}

// A worker starts on the main thread's stack, so this function must keep nothing on the stack itself.
EMSCRIPTEN_KEEPALIVE void plateau_serve(int thread) {
  _emscripten_stack_restore(stacks + thread * kStackBytes);
  plateau::kernels::servePool(thread);
}

EMSCRIPTEN_KEEPALIVE void plateau_report_failure() { plateau::kernels::reportWorkerFailure(); }

EMSCRIPTEN_KEEPALIVE void plateau_stop_pool() { plateau::kernels::stopPool(); }

}  // extern "C"
