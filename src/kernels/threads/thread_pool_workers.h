#pragma once

// The pool as its owner sees it. The pool starts no threads: the host does, and lends them.
namespace plateau::kernels {

// Called once, before any model is loaded, since scratch sizes depend on it.
void setThreadCount(int threads);

// Runs tasks as `thread` (1 and up) until stopPool, and sleeps while there are none.
void servePool(int thread);

// Says that a worker trapped, so that runTasks traps too and does not wait for ever.
void reportWorkerFailure();

void stopPool();

}  // namespace plateau::kernels
