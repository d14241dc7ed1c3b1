// The pool of the wasm build. The caller of runTasks may be a page's main thread, which must not sleep. So
// it takes tasks like any worker, and spins only for tasks that another thread has begun: a worker that
// is slow to wake delays nobody.
#include "kernels/threads/thread_pool.h"

#include <atomic>

#include "kernels/threads/thread_pool_workers.h"

namespace plateau::kernels {
namespace {

constexpr int kCacheLine = 64;
constexpr int kStopped = -1;
// A fraction of a millisecond: enough to stay awake across the serial steps between two kernels.
constexpr int kSpinsBeforeSleep = 1 << 19;

int threads = 1;

// A worker reads the job only while it holds unfinished tasks, and the job cannot change until then.
struct alignas(kCacheLine) Job {
  // Tasks that no thread has taken. Workers sleep on it while it is 0.
  std::atomic<int> untaken{0};
  std::atomic<int> sleepers{0};
  int count = 0;
  Task task = nullptr;
  const void* context = nullptr;
} job;

struct alignas(kCacheLine) Progress {
  std::atomic<int> finished{0};
  std::atomic<bool> failed{false};
} progress;

int* sleepAddress() { return reinterpret_cast<int*>(&job.untaken); }

void wakeWorkers() {
  if (job.sleepers.load() > 0) __builtin_wasm_memory_atomic_notify(sleepAddress(), ~0u);
}

// Takes runs of neighbouring tasks: long ones first, for locality, and single ones last, for balance.
void takeTasks(int thread) {
  int done = 0;
  for (int untaken = job.untaken.load(); untaken > 0;) {
    const int share = 1 + (untaken - 1) / (2 * threads);
    if (!job.untaken.compare_exchange_weak(untaken, untaken - share)) continue;
    const int first = job.count - untaken;
    const Task task = job.task;
    const void* context = job.context;
    for (int index = first; index < first + share; ++index) task(context, index, thread);
    done += share;
    untaken = job.untaken.load();
  }
  if (done > 0) progress.finished.fetch_add(done);
}

// Returns when there is work or the pool stops. It may also return for no reason, so the caller checks.
void awaitWork() {
  for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
    if (job.untaken.load() != 0) return;
  }
  job.sleepers.fetch_add(1);
  __builtin_wasm_memory_atomic_wait32(sleepAddress(), 0, -1);
  job.sleepers.fetch_sub(1);
}

}  // namespace

int threadCount() { return threads; }

void setThreadCount(int count) { threads = count; }

void runTasks(int count, Task task, const void* context) {
  if (threads == 1 || count <= 1) {
    for (int index = 0; index < count; ++index) task(context, index, 0);
    return;
  }
  job.count = count;
  job.task = task;
  job.context = context;
  progress.finished.store(0);
  job.untaken.store(count);
  wakeWorkers();
  takeTasks(0);
  while (progress.finished.load() != count) {
    if (progress.failed.load()) __builtin_trap();
  }
}

void servePool(int thread) {
  while (job.untaken.load() != kStopped) {
    takeTasks(thread);
    awaitWork();
  }
}

void reportWorkerFailure() { progress.failed.store(true); }

void stopPool() {
  threads = 1;
  job.untaken.store(kStopped);
  wakeWorkers();
}

}  // namespace plateau::kernels
